from functools import partial

import pytest

from pdwatch.models.file import SHIPPED, load_model
from pdwatch.training.estimators import swarm
from pdwatch.training.estimators.bagging import ImprovedBaggingClassifier
from pdwatch.training.recipes import uhf_paper


@pytest.fixture(scope="session")
def shipped():
    return load_model(SHIPPED["captures"])


@pytest.fixture
def brief(monkeypatch):
    """Three rounds of bagging, and a small swarm that takes one step."""
    monkeypatch.setattr(
        uhf_paper, "ImprovedBaggingClassifier", partial(ImprovedBaggingClassifier, n_estimators=3)
    )
    monkeypatch.setattr(swarm, "PARTICLES", 2)
    monkeypatch.setattr(swarm, "particle_swarm", partial(swarm.particle_swarm, steps=1))
