"""Geometry columns written straight from coordinates, with no object for each shape."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from .compiled import Array, inlined, kernel

_POINT, _LINE, _MULTILINE = 1, 2, 5
_HEADER_BYTES, _VERTEX_BYTES = 9, 16


def points(xy: Array) -> pa.Array:
    """Null where a coordinate is not finite."""
    records = np.empty(len(xy), [("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
    records["order"], records["kind"], records["xy"] = 1, _POINT, xy
    start = np.arange(len(xy) + 1) * records.itemsize
    return _column(records.view(np.uint8), start, np.isfinite(xy[:, 0] + xy[:, 1]))


def lines(xy: Array, first: Array, stop: Array) -> pa.Array:
    """One line for each range of vertices."""
    data, start = _encode(_as_bytes(xy), first, stop, np.arange(len(first) + 1), False)
    return _column(data, start, stop > first)


def multilines(xy: Array, first: Array, stop: Array, line_start: Array) -> pa.Array:
    """One shape for each range of lines; null where there are none."""
    data, start = _encode(_as_bytes(xy), first, stop, line_start, True)
    return _column(data, start, np.diff(line_start) > 0)


def _as_bytes(xy: Array) -> Array:
    return np.ascontiguousarray(xy, "<f8").ravel().view(np.uint8)


def _column(data: Array, start: Array, is_valid: Array) -> pa.Array:
    buffers = [np.packbits(is_valid, bitorder="little"), start.astype(np.int32), data]
    return pa.Array.from_buffers(pa.binary(), len(is_valid), [pa.py_buffer(b) for b in buffers])


@inlined
def _write_header(data: Array, place: int, kind: int, count: int) -> int:
    data[place] = 1
    for byte in range(4):
        data[place + 1 + byte] = kind >> 8 * byte & 255
        data[place + 5 + byte] = count >> 8 * byte & 255
    return place + _HEADER_BYTES


@kernel
def _encode(
    vertices: Array, first: Array, stop: Array, line_start: Array, is_multi: bool
) -> tuple[Array, Array]:
    shapes = len(line_start) - 1
    headers = len(first) + shapes * is_multi
    data = np.empty(headers * _HEADER_BYTES + (stop - first).sum() * _VERTEX_BYTES, np.uint8)
    start = np.zeros(shapes + 1, np.int64)
    place = 0
    for shape in range(shapes):
        if is_multi:
            place = _write_header(
                data, place, _MULTILINE, line_start[shape + 1] - line_start[shape]
            )
        for line in range(line_start[shape], line_start[shape + 1]):
            place = _write_header(data, place, _LINE, stop[line] - first[line])
            source, size = first[line] * _VERTEX_BYTES, (stop[line] - first[line]) * _VERTEX_BYTES
            for byte in range(size):
                data[np.uint64(place + byte)] = vertices[np.uint64(source + byte)]
            place += size
        start[shape + 1] = place
    return data, start
