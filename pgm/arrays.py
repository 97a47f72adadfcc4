"""Array types, and the checks that turn users' numbers into them."""

import math
import operator
from collections.abc import Iterable, Iterator, Set
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pgm.errors import InvalidInput

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
CHUNK = 1 << 14  # items handled at a time, so that temporary arrays stay in the cache

_Array = TypeVar("_Array", bound=Array)
_Item = TypeVar("_Item")


def frozen(array: _Array) -> _Array:
    """The same array, now read-only."""
    array.setflags(write=False)
    return array


def repeated(value: Array | np.generic, count: int) -> Array:
    """A read-only view of `count` values: those given, or one number over and over."""
    array = np.asarray(value)
    return frozen(array.view() if array.ndim else np.ndarray(count, array.dtype, array, 0, (0,)))


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line, so that a vector load does not straddle two."""
    size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 128, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(shape)


def chunks(count: int, entries: int = 1) -> Iterator[slice]:
    """Slices that cover `count` items, each of so many entries."""
    step = max(CHUNK // entries, 1)
    return (slice(first, first + step) for first in range(0, count, step))


def look_up(table: Array, keys: Array, first_key: int = 0) -> Array:
    """`table[keys - first_key]`, without the int64 copy of all the keys that NumPy would make."""
    flat, found = keys.reshape(-1), np.empty(keys.size, table.dtype)
    for part in chunks(keys.size):
        found[part] = table.take(np.subtract(flat[part], first_key, dtype=int, casting="unsafe"))
    return found.reshape(keys.shape)


def position_type(states: int) -> type[np.signedinteger[Any]]:
    """The integer type in which positions among so many states are stored."""
    return np.int8 if states <= 2 else np.int16 if states < 1 << 15 else np.int32


def starts_of(lengths: Array) -> Ints:
    """Where each of several consecutive pieces starts, and last, where they end."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def equal_rows(rows: Ints) -> list[Ints]:
    """The numbers of the rows, in groups of equal ones."""
    order = np.lexsort((np.arange(len(rows)), *rows.T))
    return np.split(order, np.flatnonzero(np.diff(rows[order], axis=0).any(axis=1)) + 1)


def rows_with_repeats(rows: Ints) -> Ints:
    """The numbers of the rows that hold some value twice."""
    ordered = np.sort(rows, axis=1) if rows.shape[1] > 2 else rows
    return np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))


def real_array(values: object, what: str) -> Floats:
    """A private float64 copy of `values`."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidInput(f"{what} must be real numbers in a regular array, not {brief(values)}")


def whole_number(value: Any, what: str, least: int) -> int:
    """`value` as an int of at least `least`."""
    if isinstance(value, (int, np.integer)) and not isinstance(value, bool) and value >= least:
        return operator.index(value)
    raise InvalidInput(f"{what} must be a whole number, {least} or more, not {brief(value)}")


def positive_number(value: Any, what: str) -> float:
    """`value` as a finite float above zero."""
    if isinstance(value, int | float | np.integer | np.floating) and 0 < value < np.inf:
        return float(value)
    raise InvalidInput(f"{what} must be a finite number above 0, not {brief(value)}")


def in_order(items: Iterable[_Item], what: str) -> tuple[_Item, ...]:
    """`items` as a tuple. A set is sorted, as its own order changes with the hash seed."""
    if not isinstance(items, Iterable):
        raise InvalidInput(f"{what} must be a collection, not {brief(items)}")
    if isinstance(items, set | frozenset):
        return _sorted(items)
    return tuple(items.tolist() if isinstance(items, np.ndarray) else items)


def _sorted(items: Set[Any]) -> tuple[Any, ...]:
    kinds = {type(item) for item in items}
    return tuple(sorted(items, key=None if kinds <= {int, float} or kinds == {str} else repr))


def brief(value: object) -> str:
    """A repr that fits in a one-line message."""
    text = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    return text if len(text) <= 60 else text[:57] + "..."
