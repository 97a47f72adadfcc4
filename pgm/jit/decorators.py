"""The project's Numba decorators.

None turns on fast math: infinities are forbidden states, and a sum's order fixes its last bit.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import overload, register_jitable

from pgm.jit import clock
from pgm.jit.cache import stamped

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without Numba's runtime, code cannot allocate, and does not count references on each slice.
_LEAN = {"_nrt": False, "error_model": "numpy"}
_INLINED = {**_LEAN, "forceinline": True}


def kernel(function: _Function) -> _Function:
    """A compiled function that Python calls. It releases the GIL and allocates nothing."""
    return _cached(function, _LEAN)


def allocating_kernel(function: _Function) -> _Function:
    """A `kernel` that may create arrays."""
    return _cached(function, {"_nrt": True, "error_model": "numpy"})


def helper(function: _Function) -> _Function:
    """A function that kernels inline. It allocates nothing, and stays callable from Python."""
    return cast(_Function, register_jitable(**_INLINED)(function))


def helper_with(on_cpu: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """A `helper` that has another body in a CPU's kernels than in Python and on a GPU."""

    def decorate(function: _Function) -> _Function:
        overload(function, jit_options=_INLINED, strict=False, target="cpu")(lambda *_: on_cpu)
        return helper(function)

    return decorate


def generic(declaration: _Function) -> _Function:
    """A helper whose body is chosen at compile time by the NamedTuple class of its first argument.

    Only the bodies that a job uses get compiled, and, unlike passing a function, it can be cached.
    """
    dispatcher = functools.singledispatch(declaration)

    @overload(dispatcher, jit_options=_INLINED, strict=False)  # type: ignore[untyped-decorator]
    def choose_body(first: Any, *rest: Any) -> Any:
        return dispatcher.registry.get(getattr(first, "instance_class", type(None)))

    return cast(_Function, dispatcher)


def implements(function: Any, cls: type) -> Callable[[_Function], _Function]:
    """Give the body of a `generic` for one class: in its folder, where the cache watches it."""
    return cast(Callable[[_Function], _Function], function.register(cls))


def with_cache(dispatcher: Any, cache: type) -> Any:
    """Keep a kernel's compiled code on disk, and stop the clock while it compiles or loads."""
    dispatcher.compile = clock.stopped()(dispatcher.compile)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = stamped(cache)(dispatcher.py_func)
    return dispatcher


def _cached(function: _Function, options: dict[str, Any]) -> _Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    return cast(_Function, with_cache(dispatcher, FunctionCache))
