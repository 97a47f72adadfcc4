"""Chains whose states stay on the GPU from sweep to sweep."""

import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numba import cuda

from pgm.arrays import Array, Ints, position_type
from pgm.compiled.model import Compiled
from pgm.compiled.plan import ABSENT
from pgm.engines.cuda import kernels
from pgm.engines.cuda.launching import BLOCK, launch, most_threads, require
from pgm.engines.cuda.scratch import ROOM, WIDTH, Local, Private
from pgm.engines.sweep.chains import Chains
from pgm.engines.sweep.program import Program
from pgm.engines.sweep.rules import Descend, Draw, Worker

MOST_SCRATCH = 1 << 30  # bytes, for all threads

# What kernels only read stays on the GPU for as long as its network lives, under the array's id.
_RESIDENT: WeakKeyDictionary[Program, dict[int, tuple[Array, Any]]] = WeakKeyDictionary()


class DeviceChains(Chains):
    """Here `states` is an array on the GPU."""

    def __init__(self, model: Compiled, program: Program, starts: Ints) -> None:
        self._equip(model, program)
        runs, rows = program.plan.runs, len(starts) // program.replicas
        dtype = position_type(model.structure.states.most)
        self.states = _full((rows, program.plan.cells), ABSENT, dtype)
        longest = math.ceil((runs["cell"] % WIDTH + runs["count"]).max(initial=1) / WIDTH)
        self._pieces = 1 << (longest - 1).bit_length()  # so that they divide a block
        # What two workers do not have in common is scratch space.
        worker = _narrowed(self._worker(0), self._worker(1), program.lanes)
        work = rows * int(np.diff(program.plan.color_starts).max(initial=1)) * self._pieces
        blocks = max(MOST_SCRATCH // (BLOCK * _scratch_bytes(worker) + 1), 1)
        self._threads = min(work, most_threads(), blocks * BLOCK)
        self._resident = _RESIDENT.setdefault(program, {})
        self._shared: Worker = self._uploaded(worker._replace(free=program.occupied))
        if self._free is not program.occupied:
            self._shared = self._shared._replace(free=_to_device(self._free))
        self._descent: tuple[Array, Descend] | None = None
        self.place(starts)

    def place(self, positions: Ints) -> None:
        rows = self._model.with_evidence(positions).reshape(len(self.states), -1)
        launch(kernels.place, rows.size, self._shared.plan, _to_device(rows), self.states)

    def positions(self, rows: slice = slice(None)) -> Ints:
        plan = self._shared.plan
        found = _empty((len(self.states), len(plan.cell_of)), self.states.dtype)
        launch(kernels.read, found.size, plan, self.states, found)
        return found.copy_to_host()[rows].reshape(-1, self._variables)  # type: ignore[no-any-return]

    def sweep(self, rule: Draw | Descend, keep_at: Ints) -> Ints:
        rows, draws, variables = len(self.states), int(keep_at.max()) + 1, self._shared.plan.cell_of
        kept = _empty((rows, draws, len(variables)) if draws else (1, 1, 1), self.states.dtype)
        resident = self._resident_rule(rule)
        arguments = self._shared, resident, self.states, _to_device(keep_at), kept, self._pieces
        launch(kernels.sweep_by_color, self._threads, *arguments)
        if isinstance(rule, Descend):
            totals = _empty(rule.gains.shape, np.float64)
            launch(kernels.collect, totals.size, resident.gains.rows, totals)
            totals.copy_to_host(rule.gains)
        found = kept.copy_to_host()  # which waits for the kernel, so the clock sees the work
        return self._by_chain(found if draws else np.empty((rows, 0, len(variables)), found.dtype))

    def _resident_rule(self, rule: Draw | Descend) -> Any:
        if isinstance(rule, Draw):
            return rule._replace(betas=_to_device(rule.betas))
        if self._descent is None or self._descent[0] is not rule.stale:
            gains: Any = Private(_full((self._pieces, *rule.gains.shape), 0, np.float64))
            self._descent = rule.stale, Descend(_to_device(rule.stale), gains)
        return self._descent[1]

    def _uploaded(self, value: Any) -> Any:
        if isinstance(value, Private):  # in Fortran's order, neighboring threads share cache lines
            shape = -(-self._threads // BLOCK) * BLOCK, *value.rows.shape
            return Private(_full(shape, 0, value.rows.dtype, "F"))
        if isinstance(value, tuple):
            return type(value)(*map(self._uploaded, value))
        if isinstance(value, np.ndarray):
            if id(value) not in self._resident:
                self._resident[id(value)] = value, _to_device(value)
            return self._resident[id(value)][1]
        return value


def _narrowed(value: Any, other: Any, lanes: int) -> Any:
    """`value`, with each array that `other` does not share as one GPU thread's scratch space."""
    if isinstance(value, tuple):
        return type(value)(*(_narrowed(*pair, lanes) for pair in zip(value, other, strict=True)))
    if not isinstance(value, np.ndarray) or value is other:
        return value
    if value.ndim == 1 and len(value) <= lanes + ROOM - WIDTH:
        return Local(value.dtype.type(0))
    return Private(np.empty((*value.shape[:-1], value.shape[-1] // lanes * WIDTH), value.dtype))


def _scratch_bytes(value: Any) -> int:
    if isinstance(value, Private):
        return value.rows.nbytes
    return sum(map(_scratch_bytes, value)) if isinstance(value, tuple) else 0


def _to_device(array: Array) -> Any:
    require(array.nbytes)
    array = np.ascontiguousarray(array)
    # The simulator reads fields by name only from a recarray.
    return cuda.to_device(array.view(np.recarray) if array.dtype.names else array)


def _empty(shape: tuple[int, ...], dtype: Any, order: str = "C") -> Any:
    require(math.prod(shape) * np.dtype(dtype).itemsize)
    return cuda.device_array(shape, dtype, order=order)


def _full(shape: tuple[int, ...], value: int, dtype: Any, order: str = "C") -> Any:
    array = _empty(shape, dtype, order)
    launch(kernels.fill, array.size, array.ravel(order), value)
    return array
