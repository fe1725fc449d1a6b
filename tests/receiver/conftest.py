import subprocess
from contextlib import ExitStack, closing

import pytest

from pdwatch.pipeline.fitting import Models
from pdwatch_drivers.receiver.settings import ReceiverSettings
from pdwatch_drivers.receiver.source import TunedReceiver
from pdwatch_drivers.simulated.receiver.plant import USUAL_PLANT, Plant
from pdwatch_drivers.simulated.receiver.server import SimulatedEb200
from tests.support import PDWATCH


@pytest.fixture(scope="session")
def model():
    return Models().for_signal("audio")


@pytest.fixture
def simulator(tmp_path):
    with SimulatedEb200(Plant(USUAL_PLANT), speed=float("inf"), link=tmp_path / "port") as served:
        yield served


@pytest.fixture
def tuned(simulator):
    """Makes a source on the simulator, not yet opened."""
    with ExitStack() as stack:

        def make(*frequencies_hz, last_survey_s=None, **settings):
            plan = [{"frequency_hz": each} for each in frequencies_hz]
            settings = {"port": simulator.port, "plan": plan, "timeout_s": 10, "dwell_s": 2, **settings}
            return stack.enter_context(closing(TunedReceiver(ReceiverSettings(**settings), 2, last_survey_s)))

        yield make


@pytest.fixture
def simulate_receiver():
    """Runs the command, and gives the first line that it prints."""
    processes = []

    def start(*arguments, env=None):
        command = [*PDWATCH, "simulate", "receiver", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env))
        return processes[-1].stdout.readline().strip()

    def stop():
        while processes:
            with processes.pop() as process:
                process.terminate()
                try:
                    assert process.wait(30) == 0
                finally:
                    process.kill()

    start.stop = stop
    yield start
    stop()
