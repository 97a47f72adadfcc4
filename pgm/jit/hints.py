"""Hints that make a CPU's loops faster and change no result. On a GPU they do nothing."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.cpu import CPUContext
from numba.extending import intrinsic, lower_builtin, type_callable

from pgm.jit.atomics import address
from pgm.jit.decorators import helper_with

_READ, _KEEP_NEAR, _DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = builder.bitcast(address(context, builder, signature, arguments), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [place.type, *[_READ.type] * 3])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [place, _READ, _KEEP_NEAR, _DATA])

    return types.void(array, types.intp), emit


_request: Any = intrinsic(_prefetch)


@helper_with(on_cpu=lambda array, index: _request(array, index))
def prefetch(array: Any, index: int) -> None:
    """Ask for memory early, so that many waits overlap. An index past the end is harmless."""


def interleave() -> None:
    """As a loop's last statement: work on two vectors at once, to fill a long chain's waits."""


def _emit_interleave(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def marked_branch(target: Any) -> Any:  # the next jump is the one that repeats the loop
        del builder.branch
        jump, module = builder.branch(target), builder.module
        wish = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(2)])
        loop = ir.MDValue(module, [], name=str(len(module.metadata)))
        loop.operands = loop, wish  # LLVM names a loop by a node that refers to itself
        jump.set_metadata("llvm.loop", loop)
        return jump

    if isinstance(context, CPUContext):
        builder.branch = marked_branch
    return context.get_dummy_value()


type_callable(interleave)(lambda context: lambda: types.none)
lower_builtin(interleave)(_emit_interleave)
