"""Estimate marginals and ln Z with several engines, where the exact one is too costly."""

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from pgm.compiled.model import Compiled
from pgm.engines.annealed_importance import AnnealedImportance
from pgm.engines.belief_propagation import BeliefPropagation
from pgm.engines.block_gibbs import BlockGibbs
from pgm.engines.contract import Beliefs, Estimate, Run
from pgm.engines.couplings import couplings_of
from pgm.engines.gibbs import Gibbs
from pgm.engines.hardening import Penalties
from pgm.engines.markov_chain import DEFAULT_DRAWS, ENOUGH, MarkovChain
from pgm.engines.mean_field import MeanField
from pgm.engines.mini_bucket import MiniBucket
from pgm.engines.parallel_tempering import ParallelTempering
from pgm.engines.swendsen_wang import SwendsenWang
from pgm.errors import NotFound, TooLarge, Unsupported
from pgm.questions.calling import Chosen, ask

SMALL, SMALL_IF_HARD = 2_000, 5_000  # variables; up to here, marginals get several engines
SECONDS_PER_ENTRY = 5e-9  # of the cliques' tables, in an elimination
FIELD_WORK = 5 * 10**7  # entries that mean field visits in a few seconds
TEMPERABLE = 2_500
BLOCKABLE = 50_000
WEAK_FIELD = 0.1
TRIAL = Gibbs(burn_in=100, chains=16, draws=500)
SURPRISE = 6.0  # standard errors by which two estimates differ only if one is wrong


def sampler_for(model: Compiled, run: Run, largest_table: int) -> MarkovChain:
    """Plain `Gibbs`, unless the structure or a short trial shows that it would not mix."""
    factors = model.structure.factors
    if len(model) <= BLOCKABLE and any(each.hard and each.scopes.arity > 1 for each in factors):
        return BlockGibbs(largest_table=min(largest_table, BlockGibbs.largest_table))
    if _has_clusters(model):
        return SwendsenWang()
    if len(model) > TEMPERABLE or not Penalties.can_be_listed(model):
        return Gibbs()
    return Gibbs() if TRIAL.marginals(model, run.part(0.1, 1)).converged else ParallelTempering()


def _has_clusters(model: Compiled) -> bool:
    """Whether it is a ferromagnet in which fields are weak or rare."""
    own = [each for each in model.structure.factors if each.scopes.arity == 1]
    field = sum(each.magnitude * np.abs(each.scale).mean() * each.count for each in own)
    if field > WEAK_FIELD * len(model) * model.temperature:
        return False
    with contextlib.suppress(Unsupported):
        return bool((couplings_of(model, "SwendsenWang").strengths >= 0).all())
    return False


def marginals(model: Compiled, run: Run, largest_table: int, **options: Any) -> Chosen:
    """Weighted particles and chains fail in different ways, so each covers for the other."""
    first = None
    if options["start"] is None and _is_small(model):
        with contextlib.suppress(TooLarge, NotFound):
            weigher = MiniBucket(largest_table)
            first = ask(weigher, "marginals", model, run.part(0.6, 2), **options)
            if first.answer.exact or (first.answer.converged and _error(first.answer) < ENOUGH):
                return first
    second = ask(sampler_for(model, run, largest_table), "marginals", model, run, **options)
    if first is None:
        return second
    neither = not (first.answer.converged or second.answer.converged)
    if neither and run.remaining == math.inf and _is_near(second.answer):
        longer = replace(second.engine, burn_in=DEFAULT_DRAWS, draws=3 * DEFAULT_DRAWS)
        second = ask(longer, "marginals", model, run, **options)
    best, other = sorted([first, second], key=lambda c: (not c.answer.converged, _error(c.answer)))
    if other.answer.converged and _disagree(best.answer, other.answer):
        doubt = f"{type(other.engine).__name__} passed its checks too, with another answer"
        return best._replace(answer=replace(best.answer, converged=False, doubt=doubt))
    return best


def _is_near(beliefs: Beliefs) -> bool:
    """Whether chains that have not converged soon might."""
    return beliefs.diagnostics is not None and bool(beliefs.diagnostics.r_hat.max() < 1.3)


def _error(beliefs: Beliefs) -> float:
    return math.inf if beliefs.errors is None else float(beliefs.errors.mean())


def _disagree(one: Beliefs, other: Beliefs) -> bool:
    assert one.probabilities is not None
    assert other.probabilities is not None
    uncertain = one.probabilities.max(axis=1) < 1  # engines put observed variables anywhere
    gaps = np.abs(one.probabilities - other.probabilities).max(axis=1)
    return bool((gaps * uncertain).mean() > 0.01 + SURPRISE * (_error(one) + _error(other)))


def log_partition(model: Compiled, run: Run, largest_table: int) -> Chosen:
    """The most trustworthy of the estimates, within the tightest of the bounds."""
    found: list[Chosen] = []
    entries = sum(each.entries for each in model.structure.factors)
    bounder = MeanField(int(np.clip(FIELD_WORK // (entries + 1), 15, 50)))
    plan = [(bounder, 0.05), (MiniBucket(largest_table), 0.6), (AnnealedImportance(), 1.0)]
    if SECONDS_PER_ENTRY * entries + 5e-6 * len(model) > min(max(run.remaining / 4, 0.1), 5):
        del plan[1]
    for stream, (engine, share) in enumerate(plan):
        with contextlib.suppress(TooLarge, NotFound):
            found.append(ask(engine, "log_partition", model, run.part(share, stream)))
            if found[-1].answer.exact or (found[-1].answer.error or 1) < 10 * ENOUGH:
                break
    if not any(isinstance(each.engine, MiniBucket | AnnealedImportance) for each in found):
        found = [*found, ask(BeliefPropagation(), "log_partition", model, run)]
    lower, upper = max(c.answer.lower for c in found), min(c.answer.upper for c in found)
    engine, best = min(found, key=lambda each: _distrust(each.answer))
    value = min(max(best.value, lower), upper)
    if abs(value - best.value) > SURPRISE * (best.error or 0) + 1e-6 * abs(value) or (
        isinstance(engine, MeanField) and not best.exact
    ):
        best = replace(best, error=None, converged=False, doubt="no estimate beat a mere bound")
    return Chosen(engine, replace(best, value=value, lower=lower, upper=upper))


def _distrust(estimate: Estimate) -> tuple[int, float]:
    """Importance sampling errs on the low side, so the one that is surely highest wins."""
    if estimate.exact:
        return -1, 0.0
    if estimate.converged and estimate.error is not None:
        return 0, 2 * estimate.error - estimate.value
    return 1 + (estimate.value == estimate.upper), -estimate.value


def _is_small(model: Compiled) -> bool:
    most = SMALL_IF_HARD if model.structure.hard else SMALL
    return len(model) <= most and Penalties.can_be_listed(model)
