"""R-hat, effective sample size and Monte Carlo error, the verdict, and the warning."""

import warnings
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
import zoo
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal

import pgm
from pgm import Clique, ConvergenceWarning, Gibbs, MarkovNetwork, Potential
from pgm.engines import monitor
from pgm.engines.population import energies

EQUAL = MarkovNetwork("AB", [Clique(["A", "B"], Potential(psi=np.eye(2)))], states=2)


@dataclass(frozen=True)
class Replay:
    """An engine whose draws are given."""

    positions: np.ndarray

    def sample(self, model, run, n):
        return map(pgm.Draws, np.array_split(self.positions, 7, axis=1))


def replay(positions, states=2, cliques=()):
    net = MarkovNetwork(range(positions.shape[2]), cliques, states=states)
    return pgm.sample(net, positions.shape[1], Replay(positions))


def sticky(stay, states, shape):
    """Chains that draw afresh with probability 1 − `stay`, which is easy to analyze."""
    random = np.random.default_rng(0)
    fresh = np.where(random.random(shape) < stay, 0, np.arange(shape[1])[:, None])
    return np.take_along_axis(
        random.integers(states, size=shape), np.maximum.accumulate(fresh, 1), 1
    )


@pytest.mark.parametrize(("states", "by_state"), [(2, True), (5, True), (5, False)])
def test_the_figures_match_theory(states, by_state, monkeypatch):
    monkeypatch.setattr(monitor, "STATE_BY_STATE", 10**9 * by_state)
    found = replay(sticky(0.8, states, (4, 5000, 60)), states)
    ess = 20_000 * (1 - 0.8) / (1 + 0.8)
    assert (found.converged, found.diagnostics.by_state) == (True, by_state)
    assert np.median(found.diagnostics.ess) == pytest.approx(ess, rel=0.1)
    variance = (states - 1) / states**2 if by_state else (states**2 - 1) / 12
    assert np.median(found.diagnostics.error) == pytest.approx(np.sqrt(variance / ess), rel=0.13)


@pytest.mark.filterwarnings("ignore::pgm.ConvergenceWarning")
def test_a_slow_mode_that_r_hat_passes_still_counts_in_the_error():
    shape, random = (16, 1600, 200), np.random.default_rng(1)
    slow, fast = sticky(0.997, 2, shape), random.integers(2, size=shape)
    positions = np.where(random.random(shape) < 0.25, slow, fast)
    found, misses = replay(positions).diagnostics, positions.mean(axis=(0, 1)) - 0.5
    assert found.r_hat.max() < 1.05
    assert np.median(found.error) == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.3)


def test_the_energies_do_not_depend_on_how_the_draws_are_batched():
    model = pgm.compile(zoo.spin_glass(220))
    positions, traces = np.random.default_rng(0).integers(2, size=(1, 20, len(model))), []
    for batches in (1, 20):
        watching = monitor.Monitor(model, 1)
        watching.expect(20, pgm.Run())
        for part in np.split(positions.astype(np.int8), batches, axis=1):
            watching.add(part)
        traces.append(watching.diagnostics().energy)
    assert_array_equal(*traces)


def test_r_hat_is_arvizs():
    positions = sticky(0.995, 2, (3, 1600, 9))
    with pytest.warns(ConvergenceWarning, match=r"Replay has not converged: R-hat .* of 9 var"):
        found = replay(positions).diagnostics
    theirs = array_stats.rhat(positions.astype(float), chain_axis=0, draw_axis=1, method="split")
    assert_allclose(found.r_hat, np.maximum(theirs, 1))


def test_chains_with_one_mean_that_never_meet_are_caught():
    ends = 2 * sticky(0, 2, (1, 400, 1))
    with pytest.warns(ConvergenceWarning):
        assert not replay(np.concatenate([ends, np.ones_like(ends)]), 3).converged


def test_a_drift_too_slight_for_any_variable_shows_in_the_energy():
    chance = np.linspace(0.45, 0.55, 400)[:, None]
    positions = (np.random.default_rng(0).random((4, 400, 2000)) < chance).astype(int)
    field = pgm.on_nodes(range(2000), Potential(energy=[0, 1]))
    with pytest.warns(ConvergenceWarning, match="energy"):
        assert replay(positions, 2, [field]).diagnostics.r_hat.max() < 1.05


def test_stuck_variables_do_not_get_full_marks():
    with pytest.warns(ConvergenceWarning, match="inf for 'A'") as caught:
        found = pgm.marginals(EQUAL, Gibbs(), seed=0)
    assert caught[0].filename == __file__
    assert found.doubt in repr(found)
    assert (found.diagnostics.ess < 10).all()
    assert (found.diagnostics.error > 0.15).all()
    pinned = pgm.sample(EQUAL.given({"A": 1}), 200, Gibbs(), seed=0)
    assert pinned.converged
    assert pinned.diagnostics.ess.tolist() == [800, 4]
    assert pinned.summary("B").ess == 4


def test_errors_cover_the_truth():
    net = zoo.build("binary", pgm.grid((12, 12)), 1).tempered(0.7)
    found, truth = pgm.marginals(net, Gibbs(), seed=0), pgm.marginals(net)
    assert found.converged
    assert truth.diagnostics is None
    scores = (found.array - truth.array)[..., 1] / found.diagnostics.error
    assert 0.75 < scores.std() < 1.25


def test_diagnostics_are_shaped_like_the_result():
    net = zoo.build("arbitrary", "masked")
    whole = pgm.marginals(net, Gibbs(), seed=0).diagnostics
    assert_array_equal(whole.r_hat.mask, pgm.marginals(net).mode.mask)
    assert_array_equal(pgm.sample(net, 2000, Gibbs(), seed=0).diagnostics.error, whole.error)
    some = pgm.marginals(net, Gibbs(), over=[(3, 3), (0, 0)], seed=0).diagnostics
    assert some.ess.tolist() == [whole.ess[3, 3], whole.ess[0, 0]]
    assert "R-hat ≤ 1.00" in repr(whole)


def test_the_energy_trace_is_that_of_the_draws():
    net = zoo.build("triples", "lattice").given({(0, 0): 1}).tempered(3)
    found = pgm.sample(net, 1500, Gibbs(), seed=0)
    every = found.diagnostics.energy_step
    assert every == 4
    assert_allclose(found.diagnostics.energy[2], list(map(net.energy, found.array[2, ::every])))


@pytest.mark.parametrize("count", [1, 130])
@pytest.mark.parametrize("name", ["pinned binary", "binary", "triples", "l1", "mixed"])
def test_energies_in_lanes(name, count):
    model = pgm.compile(zoo.build(name, "irregular").tempered(2))
    positions = np.random.default_rng(0).integers(model.sizes, size=(count, len(model)))
    assert_allclose(energies(model, positions), list(map(model.energy, positions)), atol=1e-12)


def test_short_runs_make_no_claim_and_raise_no_warning():
    for n, chains in ((1, 1), (99, 4)):
        found = pgm.sample(EQUAL, n, Gibbs(chains=chains), seed=0)
        assert not found.converged
        assert "100 draws" in found.doubt
    with pytest.warns(ConvergenceWarning):
        pgm.sample(EQUAL, 100, Gibbs(), seed=0, record={"sum": np.sum}, keep=False)


def test_chains_that_begin_alike_prove_nothing():
    ordered = zoo.ferromagnet(12, 1.8)  # every spin moves, but the whole never turns over
    with pytest.warns(ConvergenceWarning, match="begin apart"):
        assert (
            pgm.marginals(ordered, Gibbs(), start=np.ones((12, 12), int), seed=0).mean.min() > 0.8
        )
    hot, starts = ordered.tempered(4), np.multiply.outer([1, -1], np.ones((12, 12), int))
    assert not pgm.sample(hot, 1000, Gibbs(chains=1), seed=0).converged
    first = pgm.sample(hot, 1000, Gibbs(), start=starts, seed=0)
    assert first.converged
    assert pgm.sample(hot, 1000, start=first).converged


def test_starts_find_a_mode_that_few_chains_reach():
    graph = nx.complete_graph(12)
    cliques = [pgm.on_edges(graph, pgm.potentials.potts(), 3)]
    cliques.append(pgm.on_nodes(graph, Potential(energy=[0, 0.2])))
    net = MarkovNetwork(graph, cliques, states=2)
    for seed in range(20):
        with pytest.warns(ConvergenceWarning):
            pgm.marginals(net, Gibbs(draws=100, chains=2), seed=seed)


def test_a_time_limit_is_used_until_the_errors_are_small():
    seen = []
    found = pgm.marginals(zoo.ferromagnet(4, 4), Gibbs(), time_limit=600, progress=seen.append)
    assert found.converged
    assert found.diagnostics.error.max() <= 0.002 < 1 / np.sqrt(4 * 2000)
    assert seen == sorted(seen)


def test_a_run_cut_short_by_the_clock_is_still_checked():
    with warnings.catch_warnings(record=True, action="always"):
        found = pgm.marginals(EQUAL, Gibbs(draws=10**12), time_limit=0.5)
    assert "R-hat" in found.doubt


def test_a_summary():
    series = sticky(0.8, 2, (4, 5000, 1))
    found = replay(series)
    summary = found.summary(0)
    assert summary.mean == series.mean()
    assert summary.ess == pytest.approx(20_000 / 9, rel=0.15)
    assert summary.error == pytest.approx(0.5 / np.sqrt(summary.ess), rel=0.01)
    assert summary.r_hat < 1.01
    assert found.summary(found[0] * 1e-20).ess == pytest.approx(summary.ess)
    assert found.summary(np.arange(50.0)[None]).r_hat > 1.5
    assert found.summary(np.repeat([[0], [1]], 50, axis=1)).r_hat > 100
    with pytest.raises(pgm.InvalidInput, match="shape"):
        found.summary(np.zeros(50))


def test_arviz_reads_the_samples():
    arviz_stats = pytest.importorskip("arviz_stats")
    pytest.importorskip("arviz_base")
    net = zoo.build("potts", nx.path_graph(["a", "b", 1, "1"]))
    found = pgm.sample(net, 500, Gibbs(), record={"state": lambda x: 1.0 * (x[0] == x[1])}, seed=0)
    tree = found.to_arviz()
    assert_array_equal(tree.posterior["state_"].sel(node="'b'"), found.indices[..., 1])
    ess = arviz_stats.ess(tree, method="mean")["state"].item()
    assert ess == pytest.approx(found.summary("state").ess)

    picture = pgm.sample(zoo.build("binary", "masked"), 3, Gibbs(), seed=0)
    state = picture.to_arviz().posterior["state"]
    assert state.dims == ("chain", "draw", "axis_0", "axis_1")
    assert_array_equal(state, picture.array.astype(float).filled(np.nan))
    lean = pgm.sample(net, 9, Gibbs(), record={"n": len}, keep=False).to_arviz()
    assert list(lean.posterior) == ["n"]
