"""`check_engine` passes our engines and honest special ones, and catches broken ones."""

import itertools
import math
import random
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import strategies as st

import pgm
from pgm.testing import BrokenEngine, BruteForce, check_engine, networks

QUESTIONS = ("most_probable", "marginals", "sample", "log_partition")
EXPORTED = [
    each
    for each in (getattr(pgm, name) for name in pgm.__all__)
    if isinstance(each, type) and any(hasattr(each, question) for question in QUESTIONS)
]
TRUTH = BruteForce()


def test_engines_are_discovered():
    assert {pgm.ICM, pgm.Gibbs} <= set(EXPORTED)


@pytest.mark.parametrize(
    "engine", [*(each() for each in EXPORTED), pgm.ICM(order="index"), TRUTH], ids=repr
)
def test_our_engines_keep_the_contract(engine):
    slow = isinstance(engine, pgm.ParallelTempering | pgm.AnnealedImportance | pgm.BlockGibbs)
    brief = {
        pgm.ParallelTempering: {"burn_in": 50, "draws": 400},
        pgm.AnnealedImportance: {"seconds": 0.02},
    }
    engine = replace(engine, **brief.get(type(engine), {}))
    assert min(check_engine(engine, examples=10 if slow else 50).values()) > 0


# Honest engines for special networks


def binary_submodular(model):
    tables = [table.squeeze() for _, table in model.cliques()]
    pairs = [table for table in tables if table.ndim > 1]
    return (model.sizes <= 2).all() and all(
        t.ndim == 2 and t[0, 0] + t[1, 1] <= t[0, 1] + t[1, 0] for t in pairs
    )


def pairwise(model):
    return all(len(scope) <= 2 for scope, _ in model.cliques())


def tree(model):
    edges = [scope for scope, _ in model.cliques() if len(scope) > 1]
    return pairwise(model) and not nx.cycle_basis(nx.Graph(edges))


@dataclass(frozen=True)
class Only:
    suits: object

    def most_probable(self, model, run):
        if not self.suits(model):
            raise pgm.Unsupported("not my kind")
        return TRUTH.most_probable(model, run)


@pytest.mark.parametrize("suits", [binary_submodular, pairwise, tree])
def test_special_engines_pass(suits):
    assert check_engine(Only(suits))["most_probable"] >= 10


def test_a_rare_kind_needs_its_own_strategy():
    engine = Only(lambda model: (model.sizes == 7).all())
    with pytest.raises(BrokenEngine, match=r"refused every network.*not my kind.*networks="):
        check_engine(engine)
    sevens = networks(min_states=7, max_states=7, max_variables=3)
    assert check_engine(engine, networks=sevens, examples=20)["most_probable"] > 0


class MeanField:
    """Converges, and is far off when couplings are strong."""

    def marginals(self, model, run):
        cliques = list(model.cliques())
        if any(np.isinf(table).any() for _, table in cliques):
            raise pgm.Unsupported("a clique forbids a state")
        beliefs = [np.full(size, 1 / size) for size in model.sizes]
        for _, variable in itertools.product(range(10), range(len(model))):
            field = np.zeros(model.sizes[variable])
            for scope, table in cliques:
                if variable in scope:
                    others = [
                        x for each in scope if each != variable for x in (beliefs[each], [each])
                    ]
                    field += np.einsum(table, list(scope), *others, [variable])
            weights = np.exp(field.min() - field)
            beliefs[variable] = weights / weights.sum()
        rows = np.zeros((len(model), model.sizes.max(initial=1)))
        for row, belief in zip(rows, beliefs, strict=True):
            row[: len(belief)] = belief
        return pgm.Beliefs(rows, converged=True)


def test_a_sound_approximation_passes():
    assert check_engine(MeanField())["marginals"] >= 10


# Broken engines. Each function is the one method of an engine.

BROKEN = []


def broken(question, message):
    def register(method):
        engine = type(method.__name__, (), {question: staticmethod(method)})()
        BROKEN.append(pytest.param(engine, message, id=method.__name__))

    return register


def altered(model, change):
    """A model whose list of (scope, table) has been changed."""
    sizes = dict(enumerate(model.sizes.tolist()))
    cliques = [pgm.Clique(s, pgm.Potential(energy=t)) for s, t in change(list(model.cliques()))]
    return pgm.compile(pgm.MarkovNetwork(sizes, cliques))


def scaled(model, factor):
    return altered(model, lambda cliques: [(scope, table * factor) for scope, table in cliques])


def zeros(model):
    if model.structure.hard:
        raise pgm.Unsupported("a clique forbids a state")
    return np.zeros(len(model), int)


@broken("most_probable", "refused every network")
def refuses_everything(model, run):
    raise pgm.Unsupported("no")


@broken("most_probable", "refused every network in which variables interact")
def answers_only_without_edges(model, run):
    return Only(lambda model: all(len(s) < 2 for s, _ in model.cliques())).most_probable(model, run)


@broken("most_probable", "with best, it refused")
def refuses_its_own_keyword(model, run, *, best=1):
    return Only(lambda model: best == 1).most_probable(model, run)


@broken("most_probable", "ended in ValueError")
def crashes_on_triples(model, run):
    dict(scope for scope, _ in model.cliques() if len(scope) > 1)
    return TRUTH.most_probable(model, run)


@broken("most_probable", "forbidden state|reports energy 0")
def ignores_constraints(model, run):
    return pgm.Minimum(np.zeros(len(model), int), energy=0.0 if model.structure.hard else None)


@broken("most_probable", "optimal at energy")
def boasts(model, run):
    return pgm.Minimum(zeros(model), optimal=True)


@broken("most_probable", "optimal at energy")
def boasts_when_out_of_time(model, run):
    done = run.remaining > 0
    return TRUTH.most_probable(model, run) if done else pgm.Minimum(zeros(model), optimal=True)


@broken("most_probable", "lower bound")
def has_a_false_bound(model, run):
    return pgm.Minimum(zeros(model), lower_bound=0)


@broken("most_probable", "reports energy")
def sums_in_single_precision(model, run):
    found = TRUTH.most_probable(model, run)
    return replace(found, energy=float(np.float32(found.energy)))


@broken("most_probable", "raised Infeasible")
def gives_up_too_soon(model, run):
    if not model.allows(np.zeros(len(model), int)):
        raise pgm.Infeasible("my first guess was forbidden")
    return TRUTH.most_probable(model, run)


@broken("most_probable", "optimal at energy|forbidden state")
def settles_ties_one_variable_at_a_time(model, run):
    zeros(model)
    cold = TRUTH.marginals(scaled(model, 1e12), run).probabilities
    return pgm.Minimum(cold.argmax(axis=1), optimal=True)


@broken("most_probable", "ended higher")
def ignores_the_start(model, run, *, start=None):
    return pgm.Minimum(zeros(model))


@broken("most_probable", "gave 1 solutions")
def ignores_best(model, run, *, best=1):
    return TRUTH.most_probable(model, run)


@broken("most_probable", "reports energy|optimal at energy")
def maximizes_in_place_of_summing(model, run, *, over=None):
    return TRUTH.most_probable(model, run)


@broken("most_probable", "changed the model")
def changes_its_input(model, run):
    found = TRUTH.most_probable(model, run)
    model.temperature *= 2
    return found


@broken("marginals", "claims exact")
def transposes_square_tables(model, run):
    def turn(cliques):
        return [(scope, t.T if t.shape == t.T.shape else t) for scope, t in cliques]

    zeros(model)
    return TRUTH.marginals(altered(model, turn), run)


@broken("marginals", "claims exact")
def drops_repeated_cliques(model, run):
    zeros(model)
    return TRUTH.marginals(altered(model, lambda cliques: dict(cliques).items()), run)


@broken("marginals", "claims exact")
def ignores_evidence(model, run):
    zeros(model)
    unobserved = pgm.MarkovNetwork([], states=1).observed
    return TRUTH.marginals(pgm.Compiled(model.structure, unobserved, model.temperature), run)


@broken("marginals", "no distribution")
def does_not_normalize(model, run):
    return pgm.Beliefs(TRUTH.marginals(model, run).probabilities * 1.001)


@broken("marginals", "no distribution")
def overflows(model, run):
    with np.errstate(all="ignore"):
        z = np.exp(TRUTH.log_partition(model, run).value)
        return pgm.Beliefs(TRUTH.marginals(model, run).probabilities * z / z)


@broken("marginals", "on a forbidden state")
def clamps_infinite_energies(model, run):
    clamped = altered(model, lambda cliques: [(s, np.minimum(t, 50)) for s, t in cliques])
    return pgm.Beliefs(TRUTH.marginals(clamped, run).probabilities)


@broken("marginals", "claims converged")
def converges_to_nonsense(model, run):
    zeros(model)
    return pgm.Beliefs(TRUTH.marginals(scaled(model, -1), run).probabilities, converged=True)


@broken("marginals", "claims exact")
def multiplies_marginals_for_a_joint(model, run, *, joints=()):
    found = TRUTH.marginals(model, run)
    rows = [row[:size] for row, size in zip(found.probabilities, model.sizes, strict=True)]
    return replace(found, joints=[math.prod(np.ix_(*(rows[v] for v in s))) for s in joints])


@broken("sample", "drew a forbidden state")
def draws_forbidden_states(model, run, n):
    clamped = altered(model, lambda cliques: [(s, np.nan_to_num(t, posinf=9)) for s, t in cliques])
    return pgm.Draws(TRUTH.sample(clamped, run, n).positions)


@broken("sample", "claims exact draws")
def is_a_little_too_cold(model, run, n):
    return TRUTH.sample(scaled(model, 1.2), run, n)


@broken("sample", "a repeat of")
def repeats_its_draws(model, run, n):
    draws = TRUTH.sample(model, run, n)
    return replace(draws, positions=draws.positions.repeat(2, axis=1)[:, :n])


@broken("sample", "on an easy network")
def ignores_couplings(model, run, n):
    zeros(model)
    alone = altered(model, lambda cliques: [each for each in cliques if len(each[0]) < 2])
    return pgm.Draws(TRUTH.sample(alone, run, n).positions)


@broken("sample", "on an easy network")
def never_moves(model, run, n):
    return pgm.Draws(np.tile(zeros(model), (1, n, 1)))


@broken("sample", "draws, not 12")
def comes_up_short(model, run, n):
    return TRUTH.sample(model, run, n - 1)


@broken("sample", "same seed gave another")
def ignores_the_seed(model, run, n, calls=itertools.count()):  # noqa: B008
    return TRUTH.sample(model, pgm.Run(next(calls)), n)


@broken("sample", "seeds 1 and 2")
def has_one_seed(model, run, n):
    return TRUTH.sample(model, pgm.Run(7), n)


@broken("sample", "global random generator")
def uses_the_global_generator(model, run, n):
    return TRUTH.sample(model, pgm.Run(random.getrandbits(32)), n)


@broken("sample", "continued run differs")
def restarts_its_stream(model, run, n, *, resume=0):
    return TRUTH.sample(model, run, n)


@broken("sample", "other than its start")
def starts_where_it_likes(model, run, n, *, start=None):
    return pgm.Gibbs(burn_in=20).sample(model, run, n, start=zeros(model))


@broken("log_partition", "is exactly")
def takes_the_wrong_base(model, run):
    return pgm.Estimate(TRUTH.log_partition(model, run).value / math.log(10), exact=True)


@broken("log_partition", "is exactly")
def drops_constants(model, run):
    return TRUTH.log_partition(altered(model, lambda cliques: [c for c in cliques if c[0]]), run)


@broken("log_partition", "lies in")
def confuses_its_bounds(model, run):
    zeros(model)
    best = -TRUTH.most_probable(model, run).energy
    return pgm.Estimate(best, upper=best)


@broken("log_partition", "far from")
def has_the_wrong_sign(model, run):
    zeros(model)
    return pgm.Estimate(-TRUTH.log_partition(model, run).value)


@pytest.mark.parametrize(("engine", "message"), BROKEN)
def test_a_broken_engine_is_caught(engine, message):
    with pytest.raises(BrokenEngine, match=message):
        check_engine(engine)


# The report


class Boaster:
    def most_probable(self, model, run):
        return pgm.Minimum(zeros(model), optimal=True)


def test_the_report_is_small_repeatable_and_runs_as_code():
    reports = []
    for _ in range(2):
        with pytest.raises(AssertionError) as failure:
            check_engine(Boaster(), seed=3)
        reports.append(str(failure.value))
    assert reports[0] == reports[1]
    problem, code = reports[0].split("\n\n")
    assert problem.startswith("Boaster fails most_probable: it calls")
    scope = {"pgm": pgm, "engine": Boaster()}
    exec(code, scope)
    assert len(scope["net"].variables) == len(failure.value.network.variables) <= 2


def test_a_network_of_ones_own_is_spelled_out():
    net = pgm.MarkovNetwork(["a"], [pgm.Clique(["a"], pgm.Potential(energy=lambda a: -a))], 2)
    with pytest.raises(BrokenEngine, match=r"energy=\[0.0, -1.0\]"):
        check_engine(Boaster(), st.just(net))


def test_what_is_not_an_engine():
    with pytest.raises(BrokenEngine, match="none of the methods"):
        check_engine(object())
    with pytest.raises(pgm.InvalidInput, match="instance"):
        check_engine(pgm.ICM)
    with pytest.raises(pgm.InvalidInput, match="strategy"):
        check_engine(pgm.ICM(), networks=networks)
