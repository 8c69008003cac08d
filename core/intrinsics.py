"""Processor instructions that kernels need and numba lacks."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_intrinsic: Any = intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an array's item into the processor's cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [item.type, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [item, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(array, numba.intp), emit


def _fetch_and_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to the item, whatever other threads do, and give what it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", item, arguments[2], "monotonic")

    return array.dtype(array, numba.intp, array.dtype), emit


def _publish(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set the item. A thread that gets it by `published` also sees what was written before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = _address(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], item, "release", array.dtype.bitwidth // 8)

    return numba.void(array, numba.intp, array.dtype), emit


def _published(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = _address(context, builder, signature, arguments)
        return builder.load_atomic(item, "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, numba.intp), emit


def _trailing_zeros(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return bits(bits), emit


trailing_zeros = _intrinsic(_trailing_zeros)
prefetch, fetch_and_add = _intrinsic(_prefetch), _intrinsic(_fetch_and_add)
publish, published = _intrinsic(_publish), _intrinsic(_published)
