"""How a sweep chooses: Gibbs draws from the field, and ICM descends it."""

from typing import Any, NamedTuple

import numpy as np

from pgm.arrays import Array, Bools, Floats, Ints
from pgm.compiled.plan import FIXED, OFFSET, Plan
from pgm.engines.sweep import path as paths
from pgm.jit import generic, helper, implements
from pgm.jit.philox import random_bits
from pgm.jit.views import stretch


class Worker(NamedTuple):
    """What one thread needs to update a run."""

    plan: Plan
    path: Any
    free: Bools  # for each cell: false where it is observed, or holds no variable
    seen: Ints
    chosen: Ints
    bits: Array
    gains: Floats


class Draw(NamedTuple):
    """Draw from the conditional, at the inverse temperature `betas[chain, sweep of this call]`."""

    key: np.uint64
    first_sweep: int
    betas: Floats


class Descend(NamedTuple):
    """Move to the best state. A variable is *stale* once a neighbor has moved."""

    stale: Bools  # [chain, cell]
    gains: Floats  # [chain, run]: summed apart, so that the total does not depend on the threads
    survey: bool = False  # move nothing, and leave stale only the variables that would move


@generic
def pending(rule: Any, chain: int, cell: int, count: int) -> tuple[int, int]:  # type: ignore[empty-body]
    """The first cell and the length of the part of a run that needs an update."""


@generic
def choose(
    rule: Any, worker: Worker, run: int, cell: int, current: Ints, chain: int, sweep: int
) -> None:
    """Overwrite `current`, the positions from `cell` on, by the field that the path holds."""


@implements(pending, Draw)
def _everything(self: Draw, chain: int, cell: int, count: int) -> tuple[int, int]:
    return cell, count


@implements(choose, Draw)
def _draw(
    self: Draw, worker: Worker, run: int, cell: int, current: Ints, chain: int, sweep: int
) -> None:
    whole, count = worker.plan.runs[run], len(current)
    chosen, free = stretch(worker.chosen, 0, count), stretch(worker.free, cell, count)
    ticket = whole.ticket + cell - whole.cell
    first = random_bits(worker.bits, self.key, chain, self.first_sweep + sweep, ticket, count)
    bits = stretch(worker.bits, first, count)
    paths.draw(
        worker.path, whole.last_slot - whole.first_slot, self.betas[chain, sweep], bits, chosen
    )
    for lane in range(count):
        new, old = chosen[lane], current[lane]
        current[lane] = new if free[lane] else old


@implements(pending, Descend)
def _stale_part(self: Descend, chain: int, cell: int, count: int) -> tuple[int, int]:
    stale = stretch(self.stale[chain], cell, count)
    first, last = count, -1
    for lane in range(count):
        first = min(first, lane if stale[lane] else count)
        last = max(last, lane if stale[lane] else -1)
    return cell + first, last - first + 1


@implements(choose, Descend)
def _descend(
    self: Descend, worker: Worker, run: int, cell: int, current: Ints, chain: int, sweep: int
) -> None:
    whole, count = worker.plan.runs[run], len(current)
    chosen, free = stretch(worker.chosen, 0, count), stretch(worker.free, cell, count)
    stale = stretch(self.stale[chain], cell, count)
    paths.descend(worker.path, whole.last_slot - whole.first_slot, current, chosen, worker.gains)
    if self.survey:
        for lane in range(count):
            stale[lane] = (chosen[lane] != current[lane]) & free[lane]
        return
    for lane in range(count):
        if chosen[lane] != current[lane] and free[lane] and stale[lane]:
            current[lane] = chosen[lane]
            self.gains[chain, run] += worker.gains[lane]
            _wake_neighbors(worker.plan, whole, cell + lane, self.stale[chain])
        stale[lane] = False


@helper
def _wake_neighbors(plan: Plan, run: Any, cell: int, stale: Bools) -> None:
    for number in range(run.first_slot, run.last_slot):
        slot = plan.slots[number]
        if slot.source != FIXED:
            at = cell + slot.start
            stale[at if slot.source == OFFSET else plan.rows[at]] = True
