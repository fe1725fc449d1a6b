"""Pure functions on arrays: everything that a model sees of a signal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdwatch.features.denoising import alif_tv, papr_db
    from pdwatch.features.denoising.decomposition import alif
    from pdwatch.features.entropy import (
        dispersion_entropy,
        entropies,
        permutation_entropy,
        sample_entropy,
        weighted_permutation_entropy,
    )
    from pdwatch.features.packets import packet_features

__all__ = [
    "alif",
    "alif_tv",
    "dispersion_entropy",
    "entropies",
    "packet_features",
    "papr_db",
    "permutation_entropy",
    "sample_entropy",
    "weighted_permutation_entropy",
]

_HOMES = {
    "alif": "denoising.decomposition",
    "alif_tv": "denoising",
    "papr_db": "denoising",
    "packet_features": "packets",
}


def __getattr__(name: str) -> Any:
    # On first use, so that commands which analyse nothing start without numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES.get(name, 'entropy')}"), name)
    return globals()[name]
