"""Marginals and Z from independent swarms of particles, with errors from how the swarms differ."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Array, Floats, Ints
from pgm.compiled.model import Compiled
from pgm.engines.budget import Budget
from pgm.engines.contract import Beliefs, Estimate, Run
from pgm.engines.elimination import particles
from pgm.engines.elimination.job import Job
from pgm.engines.population import energies
from pgm.engines.weights import judged, log_mean
from pgm.jit import kernel
from pgm.jit.threads import run_together, thread_count

SWARMS = 24  # what their size is chosen for
MOST_MEAN_ERROR, MOST_ERROR = 0.01, 0.05  # in the probabilities
CLOSE_ENOUGH = 2e-4
MISLED = "the mini-buckets guide the swarms too poorly to be sure of every mode"


class Tallied(NamedTuple):
    """One swarm's estimate of ln Z, and of all the probabilities that are wanted, in one row."""

    log_z: float
    probabilities: Floats
    swarm: particles.Outcome


class Importance:
    """Each swarm's Z is unbiased, and its probabilities count in proportion to it.

    `joints` is None if only Z is wanted.
    """

    def __init__(self, model: Compiled, job: Job, joints: Sequence[Sequence[int]] | None) -> None:
        self._model, self._job, self._joints = model, job, joints
        self._shapes = [(len(model), model.structure.states.most)] if joints is not None else []
        self._shapes += [tuple(model.sizes[list(scope)].tolist()) for scope in joints or ()]
        entries = sum(map(math.prod, self._shapes))
        memory.require(64 * entries, "the probabilities")
        self._log_zs: list[float] = []
        self._sums = np.zeros((3, entries))  # of w p, w² p and w² p², with the largest w at 1
        self._heaviest: Tallied | None = None
        self._misled = 0  # swarms
        self.exact = False

    def sample(self, run: Run, budget: Budget) -> None:
        """Run swarms until the budget is spent, or more would make no difference."""
        job, team = self._job, thread_count()
        size = particles.size_for(job, 2 * budget.left / SWARMS)
        seconds = (size + particles.OVERHEAD) * particles.cost(job)
        self._add(self._tally(min(size, 256), run, -1), only_if_exact=True)
        while not self.exact:
            # Whole pairs, so that the count is the same with any number of threads.
            done, pairs = len(self._log_zs), max(team // 2, 1) if budget.timed else 1
            began = budget.left
            jobs = [partial(self._tally, size, run, done + n) for n in range(2 * pairs)]
            if team > 1 and seconds > 1e-3:
                swarms = run_together(jobs, job.work.stop)
            else:
                swarms = [each() for each in jobs]
            for tallied in swarms:
                self._add(tallied)
            budget.spend(seconds)
            if budget.left < began - budget.left or budget.left == 0 or self._is_close_enough():
                return

    def _tally(self, size: int, run: Run, number: int) -> Tallied:
        swarm = particles.descend(self._job, size, run.part(1, number + 2).key)
        total = swarm.weights.sum()
        if not total > 0:
            return Tallied(-math.inf, np.zeros(self._sums.shape[1]), swarm)
        reduced, weights = self._job.reduced, swarm.weights / total
        tables = [np.zeros(shape) for shape in self._shapes]
        if self._joints is not None:
            _count(swarm.digits, weights, reduced.first, reduced.members, tables[0])
            for scope, table in zip(self._joints, tables[1:], strict=True):
                places = tuple(reduced.positions_of(each)[swarm.digits[each]] for each in scope)
                np.add.at(table, places, weights)
        row = np.concatenate([np.empty(0), *(table.reshape(-1) for table in tables)])
        return Tallied(swarm.figure + math.log(total), row, swarm)

    def _add(self, tallied: Tallied, only_if_exact: bool = False) -> None:
        if self.exact or (only_if_exact and tallied.swarm.thinned):
            return
        self.exact = not tallied.swarm.thinned  # it holds every allowed state
        self._log_zs.append(tallied.log_z)
        self._misled += tallied.swarm.misled
        if tallied.log_z == -math.inf:
            return
        top = -math.inf if self._heaviest is None else self._heaviest.log_z
        if tallied.log_z > top:
            self._sums *= np.exp((top - tallied.log_z) * np.array([[1], [2], [2]]))
            self._heaviest, top = tallied, tallied.log_z
        weight, row = math.exp(tallied.log_z - top), tallied.probabilities
        self._sums += [weight * row, weight**2 * row, (weight * row) ** 2]

    @property
    def _weights(self) -> Floats:
        return np.exp(np.subtract(self._log_zs, max(self._log_zs)))

    @property
    def log_z(self) -> float:
        return log_mean(self._log_zs)

    @property
    def _lost(self) -> bool:
        """Swarms that are misled lose the same modes, so their agreement says nothing."""
        return 2 * self._misled > len(self._log_zs)

    def _judged(self) -> tuple[float | None, str]:
        error, doubt = judged(self._log_zs, "swarms")
        return (None, doubt or MISLED) if self._lost else (error, doubt)

    def _probabilities(self) -> tuple[Floats, Floats]:
        """Each, and its standard error."""
        weights, (first, second, third) = self._weights, self._sums
        total, squares = weights.sum(), weights @ weights
        mean = first / total
        scatter = np.maximum(third - 2 * mean * second + mean**2 * squares, 0)
        if total**2 < 1.5 * squares:
            return mean, np.full_like(mean, math.inf)
        return mean, np.sqrt(scatter / (total**2 - squares))

    def _is_close_enough(self) -> bool:
        error, doubt = judged(self._log_zs, "swarms")
        if error is None or doubt:
            return False
        worst = error if self._joints is None else self._probabilities()[1].max(initial=0)
        return bool(worst < CLOSE_ENOUGH)

    def beliefs(self) -> Beliefs:
        mean, errors = self._probabilities()
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])[:-1]
        singles, *joints = map(np.reshape, np.split(mean, ends), self._shapes)
        if self.exact:
            return Beliefs(singles, exact=True, joints=joints)
        free, errors = self._model.sizes > 1, errors + (math.inf if self._lost else 0)
        worst = np.where(free, errors[: singles.size].reshape(singles.shape).max(axis=1), 0)
        doubt = self._judged()[1]
        if not doubt and (worst[free].mean() > MOST_MEAN_ERROR or errors.max() > MOST_ERROR):
            doubt = f"the Monte Carlo error is up to {errors.max():.2g}"
        return Beliefs(singles, False, not doubt, joints, errors=worst, doubt=doubt)

    def estimate(self, upper: float) -> Estimate:
        if self.exact:
            return Estimate(self.log_z, exact=True)
        error, doubt = self._judged()
        if self._heaviest is None:
            return Estimate(upper, upper=upper, doubt=doubt)
        found = energies(self._model, self._job.reduced.positions(self._heaviest.swarm.digits.T))
        lower = float(np.logaddexp.reduce(-found)) - 1e-9 * (1 + float(np.abs(found).max()))
        value = min(max(self.log_z, lower), upper)
        return Estimate(value, lower, upper, error=error, converged=not doubt, doubt=doubt)


@kernel
def _count(digits: Array, weights: Floats, first: Ints, members: Ints, table: Floats) -> None:
    for variable in range(len(table)):
        row, positions = table[variable], members[first[variable] :]
        for particle in range(len(weights)):
            row[np.uint32(positions[digits[variable, particle]])] += weights[particle]
