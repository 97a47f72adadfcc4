import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm
from pgm import Clique, Expansion, MarkovNetwork, Potential, on_edges, on_nodes
from pgm.compiled.pairwise import Pairwise
from pgm.engines.flow import maximum, moves
from pgm.engines.flow.arcs import Listed, Offsets, across, lay_out_apart
from pgm.engines.flow.moves import Move, Mover
from pgm.engines.flow.singles import Singles
from pgm.potentials import absolute_difference, potts, squared_difference, truncated
from pgm.testing import Enumeration, check_engine, networks

INF = np.inf
SEEDS = st.integers(0, 1 << 32)
METRICS = [potts(), truncated(absolute_difference(), 2.5), absolute_difference()]


def with_random_data(graph, states, pair, random, gain=1.0):
    data = Potential(energy=random.random((len(graph), states)), batched=True)
    scales = gain * random.random(graph.number_of_edges())
    return MarkovNetwork(graph, [on_nodes(graph, data), on_edges(graph, pair, scales)], states)


def mover_at(net, state):
    view = Pairwise(pgm.compile(net), None)
    return Mover(view, Singles.of(view), state)


def best_after(energies, state, targets):
    """The least energy within reach of a move, by trying every set of takers."""
    return energies[np.ix_(*zip(state, targets[state], strict=True))].min()


def test_it_keeps_the_contract_on_pairwise_models_of_any_magnitude():
    wild = networks(pairwise=True, max_energy=1e10, forbidden=True, feasible=False, observed=True)
    assert check_engine(Expansion(), wild, examples=40)["most_probable"] > 10


@given(networks(pairwise=True, forbidden=True, observed=True), SEEDS)
def test_it_descends_to_where_no_one_variable_gains(net, seed):
    truth = Enumeration(net)
    allowed = np.argwhere(truth.energies < INF)
    start = np.random.default_rng(seed).choice(allowed)
    found = Expansion().most_probable(
        pgm.compile(net), pgm.Run(), start=np.where(pgm.compile(net).sizes > 1, start, 0)
    )
    end = pgm.compile(net).with_evidence(found.positions)
    assert found.history[0] == pytest.approx(truth.energies[tuple(start)], abs=1e-9)
    assert found.history[-1] == pytest.approx(truth.energies[tuple(end)], abs=1e-9)
    assert (np.diff(found.history) <= 0).all()
    near = allowed[(allowed != end).sum(axis=1) <= (len(end) if found.optimal else 1)]
    assert truth.energies[tuple(near.T)].min() >= found.energy - 1e-9


@given(SEEDS, st.sampled_from(METRICS), st.booleans())
def test_each_expansion_of_a_metric_is_the_best_one(seed, metric, lattice):
    random = np.random.default_rng(seed)
    graph = pgm.grid((2, 4)) if lattice else nx.gnm_random_graph(8, 13, seed=seed)
    net = with_random_data(graph, 4, metric, random, 0.5)
    energies, mover = Enumeration(net).energies, mover_at(net, random.integers(4, size=8))
    mover.remember(expansions := [Move("expand", position) for position in range(4)])
    for number in random.integers(4, size=12):  # most start from the flow of an earlier one
        best = best_after(energies, mover.state, expansions[number].targets(4))
        mover.make(expansions[number], INF)
        assert energies[tuple(mover.state)] == pytest.approx(best)
        mover.state[random.integers(8)] = random.integers(4)


@given(SEEDS, st.booleans())
def test_on_a_tree_fusion_finds_the_best_move_whatever_the_tables(seed, hard):
    random = np.random.default_rng(seed)
    tables, start = random.normal(size=(7, 3, 3)), random.integers(3, size=8)
    tree = nx.Graph((int(random.integers(node)), node) for node in range(1, 8))
    for table, (a, b) in zip(tables, tree.edges, strict=True):
        table[hard & (random.random((3, 3)) < 0.3)] = INF
        table[start[a], start[b]] = random.normal()
    net = with_random_data(tree, 3, Potential(energy=tables, batched=True), random)
    energies, mover = Enumeration(net).energies, mover_at(net, start)
    mover.remember(some := [Move("expand", 1), Move("swap", 0, 2), Move("swap", 0, 1)])
    for move in some * 2:
        best = best_after(energies, mover.state, move.targets(3))
        mover.make(move, INF)
        assert energies[tuple(mover.state)] == pytest.approx(best)


@given(networks(max_variables=9, max_states=2, submodular=True, observed=True))
def test_binary_submodular_models_are_solved(net):
    found = pgm.most_probable(net, Expansion())
    assert found.energy == pytest.approx(Enumeration(net).minimum, abs=1e-9)


HUBER = Potential(energy=lambda a, b: np.where(abs(a - b) < 2, (a - b) ** 2, 4 * abs(a - b) - 4))
LEANING = Potential(energy=lambda a, b: np.exp((a - b) / 3) + a * a / 7)


@given(SEEDS, st.sampled_from([squared_difference(), absolute_difference(), HUBER, LEANING]))
def test_convex_models_are_solved_with_proof(seed, pair):
    random, grid = np.random.default_rng(seed), pgm.grid((3, 4), neighbors=8)
    seen = np.ma.masked_array(random.uniform(0, 6, 12), random.random(12) < 0.3)
    within_reach = Potential(allowed=lambda a, b: abs(a - b) < 4)
    cliques = [on_nodes(grid, each, observed=seen) for each in (squared_difference(), within_reach)]
    cliques.append(on_edges(grid, pair, random.random(grid.number_of_edges())))
    net = MarkovNetwork(grid, cliques, states=7).given({(1, 1): 3})
    found = pgm.most_probable(net, Expansion())
    assert found.optimal
    assert found.energy == pytest.approx(pgm.most_probable(net, pgm.JunctionTree()).energy)


@pytest.mark.parametrize(
    ("data", "pair", "scale"),
    [
        ([0, 2, 1, 3], squared_difference(), 1),
        ([0, INF, 0, 1], squared_difference(), 1),
        ([0, 1, 2, 3], squared_difference(), -1),
        ([0, 1, 2, 3], truncated(squared_difference(), 8), 1),
        ([0, 1, 2, 3], potts(), 1),
        ([0, 1, 2, 3], Potential(energy=lambda a, b: (a + b - 3) ** 2), 1),
        ([0, 1, 2, 3], Potential(energy=lambda a, b: (2 * a - b) ** 2), 1),
        ([0, 1, 2, 3], Potential(energy=lambda a, b: (a - 2 * b) ** 2), 1),
    ],
)
def test_nothing_is_claimed_without_convexity(data, pair, scale):
    cliques = [Clique(["A"], Potential(energy=data)), Clique(["A", "B"], pair, scale)]
    found = pgm.most_probable(MarkovNetwork("AB", cliques, states=4), Expansion())
    assert (found.optimal, found.lower_bound) == (False, -INF)


@pytest.mark.parametrize("pair", [potts(), truncated(squared_difference(), 5)])
@pytest.mark.parametrize("periodic", [False, True])
def test_kept_flows_strips_and_threads_change_no_move(monkeypatch, pair, periodic):
    grid = pgm.grid((70, 9), neighbors=8, periodic=(False, periodic))
    net = with_random_data(grid, 6, pair, np.random.default_rng(0), 0.15)
    plain = pgm.most_probable(net, Expansion())
    assert len(plain.history) > 8
    monkeypatch.setattr(maximum, "FEWEST_IN_STRIP", 10)
    for threads, room in [(1, 1 << 29), (3, 1 << 29), (2, 100_000), (2, 0)]:
        monkeypatch.setattr(maximum, "thread_count", lambda threads=threads: threads)
        monkeypatch.setattr(moves, "MOST_REMEMBERED", room)
        found = pgm.most_probable(net, Expansion())
        assert np.array_equal(found.array, plain.array)
        assert found.history == plain.history


@pytest.mark.parametrize(
    ("edges", "kind"),
    [
        ([(0, 1), (2, 1), (2, 3), (3, 4)], Offsets),
        ([(0, 1), (1, 0), (2, 3), (3, 4)], Listed),
        ([(0, 4), (1, 2), (3, 1)], Listed),
    ],
)
def test_every_edge_gets_arcs_of_its_own(edges, kind):
    ends = np.array(edges, np.int32)
    layout, end_of = lay_out_apart(5, *ends.T)
    assert isinstance(layout.arcs, kind)
    assert sorted(end_of[end_of >= 0]) == list(range(ends.size))
    for arc in np.flatnonzero(end_of >= 0):
        head, reverse = across(layout.arcs, ends.flat[end_of[arc]], arc)
        assert (head, end_of[reverse]) == (ends.flat[end_of[arc] ^ 1], end_of[arc] ^ 1)


def test_repeated_edges_with_many_states_all_count():
    grid = pgm.grid((12, 12))
    seen = np.random.default_rng(0).integers(200, size=(12, 12))
    data, distance = on_nodes(grid, squared_difference(), observed=seen), absolute_difference()
    twice = MarkovNetwork(grid, [data, *[on_edges(grid, distance, 9)] * 2], states=200)
    assert len(Pairwise(pgm.compile(twice), None).edges.first) == 2 * grid.number_of_edges()
    found = pgm.most_probable(twice, Expansion())
    assert found.optimal
    assert found.energy == pgm.most_probable(twice, pgm.GraphCut()).energy


@pytest.mark.parametrize("temperature", [2.0**-40, 2.0**40])
def test_the_magnitude_changes_no_move(temperature):
    pair = truncated(squared_difference(), 5)
    net = with_random_data(pgm.grid((15, 15)), 6, pair, np.random.default_rng(0), 0.3)
    hot, plain = (pgm.most_probable(each, Expansion()) for each in (net.tempered(temperature), net))
    assert np.array_equal(hot.array, plain.array)


def test_limits_on_rounds_and_time_prove_nothing():
    noisy = np.random.default_rng(0).integers(256, size=(20, 20))
    net, fractions = pgm.models.inpainting(noisy, smoothness=5, cap=None), []
    assert pgm.most_probable(net, Expansion(), start=noisy, progress=fractions.append).optimal
    assert all(0 <= a <= b <= 1 for a, b in itertools.pairwise(fractions))
    once = pgm.most_probable(net, Expansion(rounds=1), start=noisy)
    assert (len(once.history) <= 17, once.optimal) == (True, False)
    assert once.energy < net.energy(noisy)
    for engine, limit in [(Expansion(rounds=0), None), (Expansion(), 0)]:
        found = pgm.most_probable(net, engine, start=noisy, time_limit=limit)
        assert (found.array.tolist(), found.optimal) == (noisy.tolist(), False)
    with pytest.raises(pgm.InvalidInput, match="rounds"):
        Expansion(rounds=-1)


def test_a_larger_clique_is_refused_by_name():
    net = MarkovNetwork(
        "ABC", [Clique(list("ABC"), Potential(energy=np.ones((2, 2, 2))))], states=2
    )
    with pytest.raises(pgm.Unsupported, match=r"Expansion.*\('A', 'B', 'C'\)"):
        pgm.most_probable(net, Expansion())
    assert pgm.most_probable(net.given({"B": 1}), Expansion()).energy == 1


def test_tsukuba_ends_no_higher_than_gco(data):
    from benchmarks.middlebury import tsukuba

    assert pgm.most_probable(tsukuba(), Expansion()).energy <= 371_297
