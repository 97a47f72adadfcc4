"""The samplers that cross between modes, and annealed importance sampling."""

import pickle

import fit
import networkx as nx
import numba
import numpy as np
import pytest
import zoo
from zoo import ferromagnet, spin_glass

import pgm
from pgm import (
    AnnealedImportance,
    BlockGibbs,
    Clique,
    MarkovNetwork,
    ParallelTempering,
    Potential,
    SwendsenWang,
    on_edges,
    on_nodes,
)
from pgm.potentials import potts, squared_difference
from pgm.testing import check_engine

EQUAL, DIFFER = (Potential(allowed=np.eye(2, dtype=bool) == same) for same in (True, False))
RING = nx.cycle_graph(5)
unconverged = pytest.mark.filterwarnings("ignore::pgm.ConvergenceWarning")


def tied_ring():
    weighted = Potential(psi=[[0, 2], [3, 0]])
    ties = [Clique([0, 1], EQUAL), Clique([1, 2], DIFFER), Clique([3, 2], weighted)]
    return MarkovNetwork(RING, [*zoo.build("binary", RING).cliques[:2], *ties], states=[-1, 1])


def potts_tables():
    random = np.random.default_rng(0)
    tables = random.normal(size=(5, 1, 1)) * np.eye(3) + random.random((5, 3, 1))
    tables += random.random((5, 1, 3))
    return MarkovNetwork(RING, [on_edges(RING, Potential(energy=tables, batched=True))], states=3)


CLUSTERED = {
    "binary": lambda: zoo.build("binary", pgm.grid((2, 3))),
    "no field": lambda: ferromagnet(3, 4),
    "pinned": lambda: zoo.build("pinned binary", RING),
    "observed": lambda: zoo.build("potts", pgm.grid((2, 3))).given({(0, 1): "c"}),
    "potts tables of both signs": potts_tables,
    "tied": tied_ring,
}


@pytest.mark.parametrize("model", CLUSTERED)
def test_clusters_fit_the_joint_distribution(model):
    net = CLUSTERED[model]()
    assert fit.p_value(net, pgm.sample(net, 10_000, SwendsenWang(thin=25), seed=1)) > 1e-4


@pytest.mark.parametrize("model", ["binary", "constrained", "triples", "mixed", "tied"])
@pytest.mark.parametrize(
    "engine",
    [ParallelTempering(thin=8, chains=64), BlockGibbs(20, thin=4, chains=6, largest_table=4)],
    ids=["tempering", "blocks"],
)
@unconverged
def test_ladders_and_blocks_fit_the_joint_distribution(model, engine):
    net = tied_ring() if model == "tied" else zoo.build(model, RING)
    assert fit.p_value(net, pgm.sample(net, 250, engine, seed=1)) > 1e-4


def test_blocks_that_hold_nothing_give_independent_draws():
    net = zoo.build("constrained", pgm.grid((2, 3))).given({(1, 1): 2})
    assert fit.p_value(net, pgm.sample(net, 10_000, BlockGibbs(), seed=1)) > 1e-4


def test_small_blocks_keep_the_contract():
    check_engine(BlockGibbs(20, draws=300, largest_table=4), examples=5)


def test_clusters_match_onsager_where_gibbs_is_stuck():
    net, record = ferromagnet(64, 2), {"m": np.mean}
    drawn = pgm.sample(net, 1000, record=record, keep=False, seed=0)
    assert isinstance(drawn.engine, SwendsenWang)
    assert drawn.converged
    assert np.abs(drawn.trace["m"]).mean() == pytest.approx(0.911319, abs=2e-3)
    assert drawn.trace["m"].mean() == pytest.approx(0, abs=0.06)


def test_clusters_refuse_other_edges_by_name():
    net = MarkovNetwork("AB", [Clique(["A", "B"], squared_difference())], states=3)
    with pytest.raises(pgm.Unsupported, match=r"\('A', 'B'\) is not a cost for differing"):
        pgm.sample(net, 1, SwendsenWang())


@pytest.mark.parametrize("engine", [SwendsenWang(), ParallelTempering(), BlockGibbs()], ids=repr)
def test_variables_that_must_agree_are_not_stuck(engine):
    path = nx.path_graph(4)
    net = MarkovNetwork(path, [on_edges(path, EQUAL), Clique([0], Potential(psi=[1, 3]))], states=2)
    found = pgm.marginals(net, engine, seed=0)
    assert found.converged
    assert found[3][1] == pytest.approx(0.75, abs=0.03)


def test_tempering_solves_a_cold_spin_glass_on_which_gibbs_fails():
    net = spin_glass(8, 8.0)
    with pytest.warns(pgm.ConvergenceWarning):
        pgm.marginals(net, pgm.Gibbs(), seed=0)
    found = pgm.marginals(net, ParallelTempering(burn_in=1000, draws=4000), seed=0)
    errors = np.abs(found.array - pgm.marginals(net).array)[..., 0]
    assert found.converged
    assert (errors < 5 * found.error + 1e-3).all()


def test_a_ladder_with_too_few_rungs_says_so():
    with pytest.warns(pgm.ConvergenceWarning, match="came down all 2 rungs"):
        pgm.marginals(spin_glass(30, 0.7), ParallelTempering(rungs=2, chains=4), seed=0)


@unconverged
def test_ladders_continue_after_pickling_and_on_another_network():
    net = zoo.build("arbitrary", RING)
    first = pickle.loads(pickle.dumps(pgm.sample(net, 20, ParallelTempering(), seed=0)))
    whole = pgm.sample(net, 40, ParallelTempering(), seed=0).array
    assert np.array_equal(pgm.sample(net, 20, start=first).array, whole[:, 20:])
    assert (pgm.sample(net.given({0: 2}), 20, start=first)[0] == 2).all()


@unconverged
@pytest.mark.parametrize("engine", [SwendsenWang(20), ParallelTempering(20, rungs=4)], ids=repr)
def test_threads_change_nothing(monkeypatch, engine):
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        found.append(pgm.sample(spin_glass(80), 10, engine, seed=0).array)
    assert np.array_equal(*found)


@pytest.mark.parametrize("model", ["binary", "constrained", "mixed", "pinned binary"])
def test_annealed_errors_are_the_size_that_they_claim(model):
    net = zoo.build(model, "irregular").tempered(0.5)
    found = [pgm.log_partition(net, AnnealedImportance(100), seed=seed) for seed in range(20)]
    true = pgm.log_partition(net).value
    assert all(each.converged and each.lower <= true for each in found)
    assert 0.5 < np.sqrt(np.mean([((each.value - true) / each.error) ** 2 for each in found])) < 1.6


def test_annealing_in_too_few_steps_says_so():
    with pytest.warns(pgm.ConvergenceWarning, match="carry nearly all the weight"):
        assert pgm.log_partition(spin_glass(20, 3), AnnealedImportance(3), seed=0).error is None


def test_annealing_a_large_model_in_few_steps_still_comes_near():
    net = zoo.build("binary", nx.random_labeled_tree(5000, seed=0))
    with pytest.warns(pgm.ConvergenceWarning, match="carry nearly all the weight"):
        found = pgm.log_partition(net, AnnealedImportance(20), seed=0)
    assert found.value == pytest.approx(pgm.log_partition(net).value, rel=3e-3)


@pytest.mark.parametrize(
    ("net", "sampler"),
    [
        (spin_glass(20, 0.3), pgm.Gibbs),
        (spin_glass(20, 5.0), ParallelTempering),
        (ferromagnet(100, 2.3), SwendsenWang),
        (zoo.build("constrained", pgm.grid((20, 20))), BlockGibbs),
    ],
)
def test_the_default_sampler_suits_the_structure(net, sampler):
    assert type(pgm.sample(net, 1, pgm.Automatic(largest_table=64), seed=0).engine) is sampler


def test_default_estimates_lie_near_the_truth_and_within_their_bounds():
    net, narrow = spin_glass(10, 2.0), pgm.Automatic(largest_table=16)
    found, true = pgm.log_partition(net, narrow, seed=0), pgm.log_partition(net).value
    assert found.converged
    assert found.lower < true < found.upper < np.inf
    assert found.value == pytest.approx(true, abs=5 * found.error)
    beliefs = pgm.marginals(net, narrow, seed=0)
    assert (beliefs.converged, beliefs.exact) == (True, False)
    assert np.abs(beliefs.array - pgm.marginals(net).array).mean() < 0.01


@pytest.mark.filterwarnings("ignore::pgm.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(6))
def test_swarms_that_lose_a_mode_do_not_pass_for_converged(seed):
    net, engine = spin_glass(9, 15.0, seed), pgm.MiniBucket(256, seconds=0.2)
    found, true = pgm.log_partition(net, engine, seed=0), pgm.log_partition(net).value
    assert not found.converged or abs(found.value - true) < 0.01 + 5 * found.error
    beliefs = pgm.marginals(net, engine, seed=0)
    assert not beliefs.converged or np.abs(beliefs.array - pgm.marginals(net).array).mean() < 0.05


def test_a_picture_with_many_states_gets_cuts_and_a_bound():
    grid, random = pgm.grid((150, 150)), np.random.default_rng(0)
    data = Potential(energy=random.random((len(grid), 12)), batched=True)
    net = MarkovNetwork(grid, [on_nodes(grid, data), on_edges(grid, potts(), 0.2)], states=12)
    found = pgm.most_probable(net, seed=0)
    assert found.energy <= pgm.most_probable(net, pgm.Expansion()).energy
    assert 0.98 * found.energy < found.lower_bound < found.energy
