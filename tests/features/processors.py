"""Environments in which numba and NumPy leave some of this processor's instructions unused."""

import os

import numpy as np
from llvmlite.binding import get_host_cpu_features


def environment(processor, cache_dir):
    """`processor` is `host`, `haswell` (AVX2) or `generic` (SSE2 on x86, plain NEON on ARM)."""
    if processor == "host":
        return os.environ | {"NUMBA_CACHE_DIR": str(cache_dir)}
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    unused = [name for name in found if processor == "generic" or "AVX512" in name or name == "X86_V4"]
    return os.environ | {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(cache_dir),
        "NPY_DISABLE_CPU_FEATURES": " ".join(unused),
    }


def has_avx2():
    return get_host_cpu_features().get("avx2", False)
