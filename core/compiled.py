"""The numba settings that every kernel shares."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# Kernels index with unsigned numbers where it counts, which spares the test for a negative one.
unsigned: Any = np.uint64
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):
    """A damaged cache, or one that cannot be written, only costs the time to compile."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def _cached(function: _Function, **options: Any) -> _Function:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = _ForgivingCache(function)
    return cast(_Function, compiled)


def kernel(function: _Function) -> _Function:
    """Compile once, keep on disk, and release the GIL so that batches run on threads."""
    return _cached(function)


def bare_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing, and so can do without numba's reference counting.

    Counting references to the arrays in a tuple can cost more than a hot loop's own work.
    """
    return _cached(function, _nrt=False)


def inlined(function: _Function) -> _Function:
    """For helpers in hot loops, where passing a tuple of arrays would cost more than the work."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))
