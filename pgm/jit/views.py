"""Indices and views of arrays that cost a kernel one addition.

A slice wraps and clamps its ends. That takes longer than a short loop over it, and it hides a
constant length from the compiler, which on a GPU decides whether the lanes stay in registers.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import lower_builtin, type_callable

from pgm.arrays import Array

at = np.uint32  # an index that kernels need not check for counting from the end
wide = cast(Callable[[Any], int], np.int64)  # so that each helper is compiled for one type


def stretch(array: Array, start: int, count: int) -> Array:
    """`array[start : start + count]`, which must lie within the array."""
    return array[start : start + count]


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    view = context.make_array(kind)(context, builder, arguments[0])
    start, count = (
        context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2)
    )
    if context.enable_boundscheck:
        for end in (start, builder.add(start, count)):
            past = builder.add(builder.extract_value(view.shape, 0), start.type(1))
            cgutils.do_boundscheck(context, builder, end, past)
    view.data = cgutils.get_item_pointer(context, builder, kind, view, [start])
    view.nitems, view.shape = count, cgutils.pack_array(builder, [count])
    return impl_ret_borrowed(context, builder, kind, view._getvalue())


# Not a `helper`, since a function without Numba's runtime cannot return a view.
type_callable(stretch)(lambda context: lambda array, start, count: array)
lower_builtin(stretch, types.Array, types.Integer, types.Integer)(_emit)
