"""Chains of states, and the threads that sweep them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, aligned_zeros, chunks
from pgm.compiled.flat import FlatCliques
from pgm.compiled.model import Compiled
from pgm.compiled.plan import ABSENT
from pgm.engines.population import measure
from pgm.engines.sweep.loop import CLAIMS, LINE, Team, sweep_by_color, sweep_in_order
from pgm.engines.sweep.program import Program
from pgm.engines.sweep.rules import Descend, Draw, Worker
from pgm.jit.threads import (
    WORTH_THREADS,
    run_alone,
    run_shared,
    run_together,
    stop_flag,
    thread_count,
)

WORTH_SHARING = 2_000  # rough nanoseconds of work in one thread's share of a color


class Chains:
    """The states of some chains over one model, in the cell order of a program.

    Each row of `states` holds `program.replicas` chains, and the kernels treat it as one.
    """

    def __init__(self, model: Compiled, program: Program, starts: Ints) -> None:
        rows = len(starts) // program.replicas
        memory.require(rows * program.plan.cells * 8, f"sweeping {len(starts):,} chains")
        self._equip(model, program)
        self.place(starts)

    def _equip(self, model: Compiled, program: Program) -> None:
        self.program, self._model, self._variables = program, model, len(model)
        self._free = program.occupied
        if len(observed := model.evidence.indices):
            self._free = self._free.copy()
            self._free[program.plan.cell_of.reshape(program.replicas, -1)[:, observed]] = False
        self._workers: list[Worker] = []

    def place(self, positions: Ints) -> None:
        """Put each chain in a state."""
        plan, rows = self.program.plan, len(positions) // self.program.replicas
        self.states = plan.spread(self._model.with_evidence(positions).reshape(rows, -1), ABSENT)
        self.states[:, plan.mirrors[:, 0]] = self.states[:, plan.mirrors[:, 1]]

    def positions(self, rows: slice = slice(None)) -> Ints:
        """The state of each chain in these rows, in variable order."""
        states, cell_of = self.states[rows], self.program.plan.cell_of
        found = np.empty((len(states), len(cell_of)), states.dtype)
        for part in chunks(len(cell_of)):
            found[:, part] = states.take(cell_of[part], axis=1)
        return found.reshape(len(found) * self.program.replicas, self._variables)

    def energies(self, cliques: FlatCliques, cost: float = 0, rows: slice = slice(None)) -> Floats:
        """The sum of these cliques for each chain, which takes about `cost` nanoseconds."""
        states, cell_of = self.states[rows], self.program.plan.cell_of[: self._variables]
        totals = np.empty((len(states), self.program.replicas))

        def job(_: int, low: int, high: int) -> None:
            room = np.empty(totals.shape[1], np.uint64)
            measure(cliques, cell_of, states[low:high], room, totals[low:high])

        run_shared(job, len(states), cost, stop_flag())
        return totals.reshape(-1)

    def sweep(self, rule: Draw | Descend, keep_at: Ints) -> Ints:
        """Make a sweep for each entry of `keep_at`, color by color. See `sweep_by_color`.

        Returns the states that were kept, as `[chain, draw, variable]`.
        """
        count, stop, draws = len(self.states), stop_flag(), int(keep_at.max()) + 1
        kept = np.empty((count, draws, len(self.program.plan.cell_of)), self.states.dtype)
        cost = self.program.costs[-1] * count * len(keep_at)
        teams, members = self._division() if cost > WORTH_THREADS else (1, 1)
        jobs: list[Callable[[], None]] = []
        for number in range(teams):
            chains = count * number // teams, count * (number + 1) // teams
            board = np.zeros(CLAIMS + LINE * members, np.int64)
            team = Team(*chains, self.program.shares(members), board, stop)
            for member in range(members):
                arguments = self._worker(len(jobs)), rule, self.states, keep_at, kept, team, member
                jobs.append(partial(sweep_by_color, *arguments))
        if len(jobs) == 1:
            run_alone(jobs[0], (), stop, cost)
        else:
            run_together(jobs, stop)
        return self._by_chain(kept)

    def _by_chain(self, kept: Ints) -> Ints:
        (rows, draws, _), replicas = kept.shape, self.program.replicas
        by_replica = kept.reshape(rows, draws, replicas, self._variables)
        return by_replica.swapaxes(1, 2).reshape(rows * replicas, draws, self._variables)

    def sweep_in_order(self, rule: Descend) -> None:
        """Make one sweep of the first chain, variable by variable."""
        stop = stop_flag()
        arguments = self._worker(0), rule, self.states[0], self.program.run_at, stop
        run_alone(sweep_in_order, arguments, stop, self.program.costs[-1])

    def _division(self) -> tuple[int, int]:
        """How many teams, and threads in each. Separate chains never wait for each other."""
        threads, count = thread_count(), len(self.states)
        colors = len(self.program.plan.color_starts) - 1
        useful = int(self.program.costs[-1] * count / colors / WORTH_SHARING)
        if count % threads == 0 or useful < threads <= count or count > 4 * threads:
            return threads, 1
        if useful >= threads:
            return 1, threads
        return (1, useful) if useful > count else (count, 1)

    def _worker(self, number: int) -> Worker:
        while len(self._workers) <= number:
            dtypes = self.states.dtype, np.int32, np.uint32, np.float64
            scratch = (aligned_zeros(self.program.lanes + 8, dtype) for dtype in dtypes)
            path = self.program.new_path()
            self._workers.append(Worker(self.program.plan, path, self._free, *scratch))
        return self._workers[number]
