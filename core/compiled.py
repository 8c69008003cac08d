"""The numba settings that every kernel shares."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile once, keep on disk, and release the GIL so that batches run on threads."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def bare_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing, and so can do without numba's reference counting.

    Counting references to the arrays in a tuple can cost more than a hot loop's own work.
    """
    options: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(_Function, numba.njit(**options)(function))


def inlined(function: _Function) -> _Function:
    """For helpers in hot loops, where passing a tuple of arrays would cost more than the work."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))
