"""Scratch space for each of a GPU's threads, in place of the arrays that a CPU's thread owns."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from pgm.arrays import Array

WIDTH = 4  # lanes in a thread: one call of Philox serves them all
ROOM = WIDTH + 8  # entries of a `Local`


class Local(NamedTuple):
    """Stands for `ROOM` of these zeros, which the compiler can keep in registers."""

    zero: Any


class Private(NamedTuple):
    """Stands for an array whose size depends on the model. It has a row for each thread."""

    rows: Array


def own(value: Any, number: int) -> Any:
    """The value as thread `number` sees it, however deep in named tuples its scratch space lies."""
    if isinstance(value, Local):
        return np.full(ROOM, value.zero)
    if isinstance(value, Private):
        return value.rows[number]
    if isinstance(value, tuple):
        return type(value)(*(own(each, number) for each in value))
    return value


def _owned_type(kind: Any) -> Any:
    cls = getattr(kind, "instance_class", None)
    if cls is Local:
        return types.Array(kind[0], 1, "C")
    if cls is Private:
        return types.Array(kind[0].dtype, kind[0].ndim - 1, "A")
    return types.BaseTuple.from_types(list(map(_owned_type, kind)), cls) if cls else kind


def _emit_owned(context: Any, builder: Any, kind: Any, value: Any, number: Any) -> Any:
    cls, owned = getattr(kind, "instance_class", None), _owned_type(kind)
    if cls is None:
        return value
    parts = cgutils.unpack_tuple(builder, value, len(kind))
    if cls is Local:
        return _emit_local(context, builder, owned)
    if cls is Private:
        row_of = context.get_function(operator.getitem, owned(kind[0], types.intp))
        return row_of(builder, [parts[0], number])
    each = [_emit_owned(context, builder, *pair, number) for pair in zip(kind, parts, strict=True)]
    return context.make_tuple(builder, owned, each)


def _emit_local(context: Any, builder: Any, kind: Any) -> Any:
    entry, array = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
    data, size = cgutils.alloca_once(builder, entry, ROOM), context.get_abi_sizeof(entry)
    for at in range(ROOM):
        builder.store(entry(None), cgutils.gep(builder, data, at))
    shape, strides = ([context.get_constant(types.intp, each)] for each in (ROOM, size))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


# The same in a kernel. It is emitted into the caller, since a `Local` would not outlive a callee.
type_callable(own)(lambda context: lambda value, number: _owned_type(value))
lower_builtin(own, types.Any, types.intp)(
    lambda context, builder, call, values: _emit_owned(context, builder, call.args[0], *values)
)
