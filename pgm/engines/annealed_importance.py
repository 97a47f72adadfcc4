"""Annealed importance sampling."""

import math
from dataclasses import dataclass

import numpy as np

from pgm.arrays import Floats, positive_number, whole_number
from pgm.compiled.model import Compiled
from pgm.engines.budget import Budget
from pgm.engines.contract import Estimate, Run
from pgm.engines.feasibility import allowed_state
from pgm.engines.sweep.program import POPULATION, is_narrow
from pgm.engines.thermal import Bath, Path, softened, survey
from pgm.engines.weights import judged, log_mean
from pgm.errors import Infeasible
from pgm.jit import clock

FEWEST_STEPS = 100
ENOUGH = 300  # steps for each squared unit of thermodynamic length


@dataclass(frozen=True)
class AnnealedImportance:
    """ln Z with a standard error, from chains that cool from uniform states (Neal, 2001).

    Each chain's weight is an unbiased estimate of Z. A trial spaces the temperatures so that every
    step adds the same variance. If too few chains carry the weight, as on any large model, the
    estimate is not `converged`. Their mean would then be far too low, so thermodynamic integration
    of their energies takes its place. Hard constraints melt on the way, and a chain that ends on a
    forbidden state counts as zero; where they are tight, `MiniBucket` does better.

    Args:
        steps: Temperatures to pass. The default is as many as help, within `seconds`.
        chains: Independent chains. The default is 128 on a small model, and otherwise 32.
        seconds: The most work to do if there is no time limit, as estimated from its size.
    """

    steps: int | None = None
    chains: int | None = None
    seconds: float = 2.0

    def __post_init__(self) -> None:
        positive_number(self.seconds, "seconds")
        for name, least in (("steps", 1), ("chains", 2)):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name, least)

    def log_partition(self, model: Compiled, run: Run) -> Estimate:
        try:
            allowed = allowed_state(model, np.zeros(len(model), np.int32), run)
        except Infeasible:
            return Estimate(-math.inf, exact=True)
        soft, random = softened(model), np.random.default_rng(run.seed)
        count = self.chains or (POPULATION if is_narrow(model.structure, POPULATION // 2) else 32)
        path, rows = survey(soft, run.part(0.1, 1)), 2 - count % 2
        starts = random.integers(model.sizes, size=(count, len(model)), dtype=np.int32)
        bath = Bath(soft, run, starts, count // rows)
        log_weights, integral = self._cool(bath, path, run)
        ends = bath.chains.energies(model.flat)
        log_weights[ends == np.inf] = -np.inf
        best = bath.chains.positions()[ends.argmin()]
        lower = -min(model.energy(allowed), model.energy(best))
        lower -= 1e-12 * abs(lower)
        error, doubt = judged(log_weights, "chains")
        ratio = log_mean(log_weights)
        if error is None and soft is model:
            ratio = max(ratio, integral)
        value = max(ratio + float(np.log(model.sizes).sum()), lower)
        return Estimate(value, lower, error=error, converged=not doubt, doubt=doubt)

    def _cool(self, bath: Bath, path: Path, run: Run) -> tuple[Floats, float]:
        """The logarithm of each chain's weight, and −∫ mean energy dβ by the trapezoid rule.

        The clock may lengthen the steps that are left.
        """
        budget, pace = Budget(run, self.seconds), 1e-9 * bath.cost / 2
        helpful = max(ENOUGH * path.length**2, FEWEST_STEPS)
        affordable = math.inf if budget.timed else max(budget.left / pace, FEWEST_STEPS / 10)
        steps = self.steps or int(min(helpful, affordable))
        energies, began = bath.energies(), clock.now()
        log_weights, share, beta, done = np.zeros(energies.shape), 0.0, 0.0, 0
        integral = 0.0
        while beta < 1:
            left = min(steps - done, run.remaining / pace)
            share += (1 - share) / max(left, 1)
            colder = float(path.at(np.array(share))) if left > 1 else 1.0
            log_weights -= (colder - beta) * energies
            done, before = done + 1, energies.mean()
            energies = bath.step(done, np.full(len(energies), colder))
            integral -= (colder - beta) * float(before + energies.mean()) / 2
            beta = colder
            pace = (clock.now() - began + 1e-9) / done
            run.report(min(share, 1.0))
        return log_weights.reshape(-1), integral
