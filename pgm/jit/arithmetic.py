"""Operations that are one instruction on a CPU, which Numba's own spelling of them is not."""

import math
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from pgm.jit.decorators import helper_with

Real = TypeVar("Real", float, np.float32)


def _llvm(name: str, builder: Any, arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = arguments[0].type
    shape = ir.FunctionType(kind, [kind] * len(arguments))
    function = builder.module.declare_intrinsic(f"llvm.{name}", [kind], shape)
    return builder.call(function, arguments, fastmath=flags)


def _multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, a, a), lambda context, builder, _, values: _llvm("fmuladd", builder, values)


def _lesser(typing_context: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda context, builder, _, values: _llvm("minnum", builder, values, ("nnan",))


_fused: Any = intrinsic(_multiply_add)
_minimum: Any = intrinsic(_lesser)


@helper_with(on_cpu=lambda a, b, c: _fused(a, b, c))
def multiply_add(a: Real, b: Real, c: Real) -> Real:
    """a × b + c, for floats of one type."""
    return a * b + c


@helper_with(on_cpu=lambda a, b: _minimum(a, b))
def lesser(a: Any, b: Any) -> Any:
    """Arbitrary at NaN. `x[i] = min(x[i], y)` compiles to a masked store, slow on AMD's cores."""
    return a if a < b else b


@helper_with(on_cpu=lambda x: np.floor(x))
def floor(x: Any) -> Any:
    """A float. A CPU's `math.floor` gives an integer, and CUDA lacks `np.floor`."""
    return math.floor(x)


@helper_with(on_cpu=lambda x: np.ceil(x))
def ceil(x: Any) -> Any:
    return math.ceil(x)
