"""A function over NumPy's arrays."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._native import Function

Array = np.ndarray[Any, Any]
Scalars = list[tuple[str, int, str]]


def _record(size: int, scalars: Scalars) -> np.dtype[Any]:
    names, offsets, formats = zip(*scalars, strict=True)
    return np.dtype({"names": names, "offsets": offsets, "formats": formats, "itemsize": size})


def _element(size: int, scalars: Scalars) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The type of an array for a column, and the axis that a structure of like scalars adds."""
    (path, _, first), count = scalars[0], len(scalars)
    if all(code == first for _, _, code in scalars) and count * np.dtype(first).itemsize == size:
        return np.dtype(first), (count,) if path else ()
    return _record(size, scalars), ()


def _scalars(given: Array, path: str = "") -> Iterator[tuple[str, Array]]:
    """The scalars of a structured array, however they are nested, with their paths."""
    for name in given.dtype.names or ():
        for index in np.ndindex(given.dtype[name].shape):
            own, member = path + name + "".join(f"[{it}]" for it in index), given[name][(..., *index)]
            yield from _scalars(member, f"{own}.") if member.dtype.names else [(own, member)]


def _array(name: str, given: Any, scalars: Scalars) -> Array:
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"`{name}` cannot be made an array: {error}") from None
    if isinstance(given, np.ndarray) or array.dtype.kind not in "fO":
        return array
    # NumPy makes floats or objects of large integers, and floats of an empty list.
    if "f" in scalars[0][2]:
        return array
    items = np.asarray(given, object)
    if not all(isinstance(it, int) for it in items.flat):
        return array
    try:
        return items.astype(np.int64 if min(items.flat, default=0) < 0 else np.uint64)
    except OverflowError:
        raise OverflowError(f"`{name}` cannot hold every value of its array") from None


def _converted(name: str, given: Array, wanted: np.dtype[Any]) -> Array:
    """No value changes on the way, except that a float is rounded."""
    if given.dtype == wanted:
        return given
    if wanted.names and len(members := dict(_scalars(given))) == len(wanted.names):
        result = np.zeros(given.shape, wanted)
        by_name = set(members) == set(wanted.names)
        for own, other in zip(wanted.names, wanted.names if by_name else members, strict=True):
            result[own] = _converted(f"{name}.{own}", members[other], wanted[own])
        return result
    if given.dtype.kind not in ("biuf" if wanted.kind == "f" else "biu") or wanted.names:
        raise TypeError(f"`{name}` is {wanted}, and cannot be given an array of {given.dtype}")
    with np.errstate(all="ignore"):
        result = given.astype(wanted)
    if (np.isinf(result) & np.isfinite(given) if wanted.kind == "f" else result != given).any():
        raise OverflowError(f"`{name}` is {wanted}, and cannot hold every value of its array")
    if given.dtype == np.float64 and wanted == np.float32 and (nans := np.isnan(given)).any():
        # The conversion has made them all quiet.
        bits = given[nans].view(np.uint64)
        is_signalling = (bits >> 51 & 1 == 0) & (bits >> 29 & 0x3FFFFF != 0)
        result.view(np.uint32)[nans] ^= is_signalling.astype(np.uint32) << 22
    return result


def map_function(function: Function, arrays: tuple[Any, ...], jobs: int | None) -> Array:
    """`Function.map`."""
    *parameters, (_, result_size, result_scalars) = function._columns()
    if len(arrays) != len(parameters):
        raise TypeError(f"{function.name}() takes {len(parameters)} arrays, and was given {len(arrays)}")
    columns = []
    for (name, size, scalars), array in zip(parameters, arrays, strict=True):
        array = _array(name, array, scalars)
        wanted, axis = (_record(size, scalars), ()) if array.dtype.names else _element(size, scalars)
        if axis and array.shape[-1:] != axis:
            raise ValueError(f"`{name}` has {axis[0]} scalars, so that must be the last axis of its array")
        columns.append((_converted(name, array, wanted), array.shape[: array.ndim - len(axis)], axis))
    try:
        shape = np.broadcast_shapes(*(own for _, own, _ in columns))
    except ValueError:
        shapes = ", ".join(f"`{it[0]}` {own}" for it, (_, own, _) in zip(parameters, columns, strict=True))
        raise ValueError(f"these shapes cannot be broadcast together: {shapes}") from None
    buffers = [
        (array if math.prod(own) == 1 else np.broadcast_to(array, shape + axis)).tobytes()
        for array, own, axis in columns
    ]
    wanted, axis = _element(result_size, result_scalars)
    return np.frombuffer(function._map(buffers, math.prod(shape), jobs), wanted).reshape(shape + axis)
