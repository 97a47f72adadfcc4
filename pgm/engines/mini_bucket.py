"""Bounds, search and importance sampling from an elimination with tables of a limited size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, positive_number, whole_number
from pgm.compiled.model import Compiled
from pgm.engines.budget import Budget
from pgm.engines.contract import Beliefs, Estimate, Minimum, Run
from pgm.engines.elimination import particles
from pgm.engines.elimination.importance import Importance
from pgm.engines.elimination.reduced import Reduced, reduce
from pgm.engines.elimination.relaxation import PER_ENTRY, Relaxation
from pgm.engines.feasibility import allowed_state, none_exists
from pgm.engines.icm import ICM, unary_modes
from pgm.engines.incumbent import Incumbent
from pgm.engines.melting import energy_scale
from pgm.errors import Infeasible, NotFound

FIRST_ROUND, GROWTH = 0.03, 6  # seconds, and how much longer each round of a search is
SEARCH_ITERATIONS, SUM_ITERATIONS = 100, 12
HOT, COLD = 0.1, 1e-4  # shares of the largest energy, at which a minimum is smoothed


@dataclass(frozen=True)
class MiniBucket:
    """Weighted mini-buckets (Liu and Ihler, 2011), for cliques of any size and hard constraints.

    This is `JunctionTree`'s elimination, with each table that would be too large split in parts.
    That gives a lower bound on the energy and an upper bound on ln Z, and a guide to the states:

    - `most_probable` follows it with a beam search, in rounds with ever larger tables. The result
      is optimal once all that the beam dropped is bounded above it.
    - `marginals` and `log_partition` follow it with independent swarms of weighted particles, whose
      spread gives the error. The distinct states that one swarm met give a lower bound on ln Z.
      Where the guide is poor, as on a cold, frustrated model, the result is not `converged`.

    Where no table needs splitting, all of it is exact.

    Args:
        largest_table: The most entries in any one table that is not a clique's own.
        seconds: The work to do if there is no time limit, as estimated from its size.
    """

    largest_table: int = 1 << 24
    seconds: float = 2.0

    def __post_init__(self) -> None:
        whole_number(self.largest_table, "largest_table", 1)
        positive_number(self.seconds, "seconds")

    def most_probable(self, model: Compiled, run: Run, *, start: Ints | None = None) -> Minimum:
        reduced, budget, best = reduce(model), Budget(run, self.seconds), Incumbent(model)
        if start is not None:
            best.offer(start)
        seconds, first = FIRST_ROUND, True
        while first or (budget.left > seconds / GROWTH and not best.proven):
            seconds = seconds if 3 * seconds < budget.left else 0.9 * budget.left
            budget.spend(self._search(model, reduced, run, seconds, best))
            seconds, first = GROWTH * seconds, False
        if best.positions is None:
            best.offer(allowed_state(model, unary_modes(model) if start is None else start, run))
        if not best.proven:
            best.take(ICM().most_probable(model, Run(), start=best.positions))
        return best.minimum()

    def _search(
        self, model: Compiled, reduced: Reduced, run: Run, seconds: float, best: Incumbent
    ) -> float:
        """One round. Returns its estimated seconds."""
        heats = (energy_scale(model) / model.temperature or 1.0) * np.array([HOT, COLD])
        relaxation = self._relax(model, reduced, run, 0.7 * seconds, heats, SEARCH_ITERATIONS)
        bound = relaxation.climb(0.0)
        if bound == math.inf:
            raise none_exists(model)
        if not (relaxation.exact or particles.is_affordable(relaxation.job, seconds)):
            best.raise_bound(bound)
            return max(seconds, relaxation.seconds)
        size = 1 if relaxation.exact else particles.size_for(relaxation.job, 0.3 * seconds)
        beam = particles.descend(relaxation.job, size, None)
        if len(beam.weights):
            best.offer(reduced.positions(beam.digits[:, beam.weights.argmin()]))
        if relaxation.exact or (not beam.thinned and best.positions is not None):
            bound = math.inf
        elif not beam.thinned:
            raise none_exists(model)
        best.raise_bound(max(bound, beam.figure - relaxation.rounding), relaxation.rounding)
        return max(seconds, relaxation.seconds)

    def marginals(
        self, model: Compiled, run: Run, *, joints: Sequence[Sequence[int]] = ()
    ) -> Beliefs:
        memory.require(64 * len(model) * model.structure.states.most, "the marginals")
        budget = Budget(run, self.seconds)
        relaxation, upper = self._bound_sum(model, run, budget)
        if upper == -math.inf:
            raise none_exists(model)
        if relaxation.exact and not joints:
            return Beliefs(relaxation.marginals(model.structure.states.most), exact=True)
        importance = Importance(model, relaxation.job, joints)
        importance.sample(run, budget)
        if importance.log_z == -math.inf:
            raise none_exists(model) if importance.exact else NotFound(_ALL_DIED)
        return importance.beliefs()

    def log_partition(self, model: Compiled, run: Run) -> Estimate:
        budget = Budget(run, self.seconds)
        try:
            relaxation, upper = self._bound_sum(model, run, budget)
        except Infeasible:
            return Estimate(-math.inf, exact=True)
        if relaxation.exact or upper == -math.inf:
            return Estimate(0.0 - relaxation.free_energy, exact=True)
        if not particles.is_affordable(relaxation.job, budget.left / 4):
            return Estimate(upper, upper=upper, doubt="there was time only for the upper bound")
        importance = Importance(model, relaxation.job, None)
        importance.sample(run, budget)
        return importance.estimate(upper)

    def _bound_sum(self, model: Compiled, run: Run, budget: Budget) -> tuple[Relaxation, float]:
        seconds = 0.4 * budget.left
        relaxation = self._relax(model, reduce(model), run, seconds, np.ones(2), SUM_ITERATIONS)
        upper = -relaxation.climb(1.0)
        budget.spend(relaxation.seconds)
        return relaxation, upper

    def _relax(
        self, model: Compiled, reduced: Reduced, run: Run, seconds: float, heats: Floats, most: int
    ) -> Relaxation:
        """As tight as these seconds allow, in at most so many steps between the two heats."""
        shape = model.structure.states.variables.shape
        entries = max(seconds / (most + 1) / PER_ENTRY, 4096.0)
        relaxation = Relaxation(reduced, shape, entries, self.largest_table)
        steps = min(int(seconds / relaxation.step_seconds), most)
        relaxation.tighten(run, np.geomspace(heats[0], heats[1], steps))
        return relaxation


_ALL_DIED = "no particle reached an allowed state, though one may exist; give it more time"
