"""Exact inference by variable elimination."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, positive_number
from pgm.compiled.model import Compiled
from pgm.engines.contract import Beliefs, Draws, Estimate, Minimum, Run
from pgm.engines.elimination.job import PER_ENTRY, Cost, Goal, Job, plan_exactly
from pgm.engines.elimination.reduced import reduce
from pgm.engines.feasibility import none_exists
from pgm.errors import Infeasible, TooLarge
from pgm.network.scopes import Stencil

INSTANT = 0.05  # seconds that a job may take under any time limit
BATCH_ENTRIES = 1 << 22


@dataclass(frozen=True)
class JunctionTree:
    """Exact answers to all four questions, at a cost that is exponential in the treewidth.

    It drops the states that evidence and zeros rule out, searches for a good elimination order,
    and passes messages along the tree of that order (Lauritzen and Spiegelhalter, 1988). The cost
    is known before anything large is allocated: see `cost`. A job past the limits, or one that is
    expected to outlast the `time_limit`, is refused with `TooLarge`.

    Args:
        memory: The most bytes to use; near it, messages are computed again rather than kept. By
            default it stays under 3 GB where it can, and otherwise within what is free.
        seconds: The longest job to start, as estimated from its size.
        largest_table: The most entries in any one table.
    """

    memory: float | None = None
    seconds: float = 3600.0
    largest_table: int | None = None

    def __post_init__(self) -> None:
        positive_number(self.seconds, "seconds")
        for name in ("memory", "largest_table"):
            if getattr(self, name) is not None:
                positive_number(getattr(self, name), name)

    def cost(self, model: Compiled) -> Cost:
        """What all the marginals of `pgm.compile(net)` would take."""
        try:
            return self._plan(model, Goal(), self.seconds, hasty=False)[0]
        except Infeasible:
            return Cost(0, 0.0, 0.0, 0.0, 0.0, fits=True)
        except TooLarge:  # the cliques' own tables do not fit
            largest = max(math.prod(each.shape) for each in model.structure.factors)
            return _hopeless(1, float(largest))

    def log_partition(self, model: Compiled, run: Run) -> Estimate:
        try:
            return Estimate(0.0 - self._job(model, run, Goal(descend=False)).run(run), exact=True)
        except Infeasible:
            return Estimate(-math.inf, exact=True)

    def marginals(
        self, model: Compiled, run: Run, *, joints: Sequence[Sequence[int]] = ()
    ) -> Beliefs:
        memory.require(24 * len(model) * model.structure.states.most, "the marginals")
        job = self._job(model, run, Goal(joints=joints))
        if job.spread(run) == np.inf:
            raise none_exists(model)
        tables = [_joint(model, job, number, scope) for number, scope in enumerate(joints)]
        return Beliefs(job.marginals(model.structure.states.most), exact=True, joints=tables)

    def most_probable(
        self, model: Compiled, run: Run, *, over: Sequence[int] | None = None, best: int = 1
    ) -> Minimum:
        job = self._job(model, run, Goal(slice(None) if over is None else np.array(over, int)))
        found = []
        for digits, energy in itertools.islice(_ranked(job, run, best), best):
            positions = job.reduced.positions(digits[:-1])
            found.append((model.energy(positions) if over is None else energy, positions))
        if not found:
            raise none_exists(model)
        (least, positions), *others = sorted(found, key=lambda each: each[0])
        runners_up = [
            Minimum(each, least, energy == least, energy=energy) for energy, each in others
        ]
        return Minimum(positions, optimal=True, energy=least, runners_up=runners_up)

    def sample(self, model: Compiled, run: Run, n: int, *, resume: int = 0) -> Iterator[Draws]:
        return _draws(model, self._job(model, run, Goal()), run, n, resume)

    def _plan(
        self, model: Compiled, goal: Goal, seconds: float, hasty: bool
    ) -> tuple[Cost, Job | None]:
        if (cost := _obvious_cost(model, seconds)) is not None:
            return cost, None
        shape, widest = model.structure.states.variables.shape, self.largest_table or math.inf
        return plan_exactly(reduce(model), goal, shape, seconds, widest, self.memory, hasty)

    def _job(self, model: Compiled, run: Run, goal: Goal) -> Job:
        seconds = min(self.seconds, max(run.remaining, INSTANT))
        cost, job = self._plan(model, goal, seconds, hasty=self.memory is None)
        if job is not None:
            return job
        about = "at least" if cost.at_least else "about"
        raise TooLarge(
            f"JunctionTree would need a table over {cost.width + 1:,} variables with "
            f"{cost.largest:.3g} entries, {about} {memory.in_units(cost.memory)} of memory and "
            f"{cost.seconds:.2g} s, which is past its limits; without over= or best=, the "
            "default engine gives an approximate answer"
        )


def _obvious_cost(model: Compiled, seconds: float) -> Cost | None:
    """The cost of a lattice that is plainly too wide, found without listing its cliques.

    A square of side s has treewidth s, and each variable taken out lowers that by one at most.
    """
    structure, variables = model.structure, model.structure.states.variables
    stencils = [each.scopes for each in structure.factors if isinstance(each.scopes, Stencil)]
    if not stencils or structure.hard or min(map(len, structure.states.domains)) < 2:
        return None
    width = sorted([1, *variables.shape])[-2]
    width -= len(model.evidence.indices) + math.prod(variables.shape) - len(variables)
    cost = _hopeless(width, float(min(map(len, structure.states.domains))) ** min(width + 1, 36))
    return cost if width > 40 and cost.seconds > seconds else None


def _hopeless(width: int, largest: float) -> Cost:
    return Cost(
        width, largest, largest, largest * PER_ENTRY, 8 * largest, fits=False, at_least=True
    )


def _joint(model: Compiled, job: Job, number: int, scope: Sequence[int]) -> Floats:
    memory.require(8 * math.prod(model.sizes[list(scope)].tolist()), "a joint")
    table, posterior = np.zeros(model.sizes[list(scope)]), job.joint(number)
    table[np.ix_(*map(job.reduced.positions_of, scope))] = posterior / posterior.sum()
    return table


def _draws(model: Compiled, job: Job, run: Run, n: int, earlier: int) -> Iterator[Draws]:
    """Batches of `n` draws in all, or of fewer if time runs out."""
    most, done = max(BATCH_ENTRIES // (len(model) + 1), 1), 0
    while done < n and (done == 0 or run.remaining > 0):
        digits = np.zeros((min(most, n - done), len(model) + 1), np.int32)
        if job.draw(Run() if n > most else run, digits, run.key, earlier + done) == np.inf:
            raise none_exists(model)
        done += len(digits)
        run.report(done / n)
        yield Draws(job.reduced.positions(digits[None, :, :-1]), True, earlier + done)


def _ranked(job: Job, run: Run, count: int) -> Iterator[tuple[Ints, float]]:
    """The `count` best digits of the minimized variables with their energies, best first.

    Every other state copies a better one down to some node, differs there, and is the best that it
    can be below, at a price that the messages give exactly (Lawler, 1972; Nilsson, 1998).
    """
    tree, work = job.tree, job.work
    owners = np.arange(len(tree.nodes)).repeat(tree.nodes["states"])
    tickets = itertools.count()
    # (energy above the least, ticket, digits to copy, node that differs, its digit)
    waiting = [(0.0, next(tickets), np.zeros(len(tree.nodes), np.int32), len(tree.nodes) - 1, 0)]
    for left in reversed(range(count)):
        if not waiting:
            return
        excess, _, copied, pinned, digit = heapq.heappop(waiting)
        digits = copied.copy()
        digits[tree.nodes["variable"][pinned]] = digit
        least = job.choose(run, digits, pinned)
        if least == np.inf:
            return
        yield digits, least + excess
        regrets = np.where((owners < pinned) & (job.heats[owners] == 0), work.per_state, np.inf)
        regrets[work.state_starts[:-1] + digits[tree.nodes["variable"]]] = np.inf
        for at in np.argpartition(regrets, min(left, len(regrets) - 1))[:left].tolist():
            if regrets[at] < np.inf:
                change = int(owners[at]), at - int(work.state_starts[owners[at]])
                heapq.heappush(waiting, (excess + regrets[at], next(tickets), digits, *change))
