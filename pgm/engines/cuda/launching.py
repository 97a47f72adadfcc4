"""Compile, cache and launch kernels whose threads may all wait for each other."""

import math
import warnings
from collections.abc import Callable
from typing import Any

from numba import cuda

from pgm import memory
from pgm.errors import TooLarge
from pgm.jit.decorators import with_cache

BLOCK = 128  # threads
REGISTERS = 64  # for each thread, so that a multiprocessor holds 1,024 of them
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)  # then Python runs the kernels, in a single block


def device_kernel(function: Callable[..., None]) -> Any:
    kernel = cuda.jit(function) if SIMULATED else cuda.jit(function, max_registers=REGISTERS)
    return kernel if SIMULATED else with_cache(kernel, cuda.dispatcher.CUDACache)


def most_threads() -> int:
    """As many as the GPU holds at once."""
    if SIMULATED:
        return BLOCK
    device = cuda.get_current_device()
    return int(device.MULTIPROCESSOR_COUNT * device.MAX_THREADS_PER_MULTIPROCESSOR)


def launch(kernel: Any, threads: int, *arguments: Any) -> None:
    """Run it on so many threads, rounded up to whole blocks, or on all that the GPU can hold."""
    blocks = 1 if SIMULATED else math.ceil(threads / BLOCK)
    if blocks > 1:
        compiled = kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))
        blocks = min(blocks, compiled.max_cooperative_grid_blocks(BLOCK))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # a small model cannot fill the GPU
        kernel[blocks, min(threads, BLOCK)](*arguments)


def require(size: int) -> None:
    """Refuse a job that needs more bytes than the GPU has free."""
    context = cuda.current_context()
    if size > context.get_memory_info().free:
        context.deallocations.clear()  # Numba frees arrays late
    if size > (free := context.get_memory_info().free):
        needed, free = memory.in_units(size), memory.in_units(free)
        raise TooLarge(f"the sweep needs {needed} on the GPU, and {free} is free")
