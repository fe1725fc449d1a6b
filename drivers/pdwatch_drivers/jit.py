"""The one way in which pdwatch compiles a function: without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """Compile on first call. `options` go to `numba.njit`, such as `fastmath` or `inline`."""

    def decorate(function: Function) -> Function:
        return cast(
            Function,
            numba.njit(**{"nogil": True, "error_model": "numpy", "cache": True, **options})(function),
        )

    return decorate if function is None else decorate(function)
