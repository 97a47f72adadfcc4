import itertools
import warnings

import fit
import networkx as nx
import numpy as np
import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import pgm
from pgm import Clique, JunctionTree, MarkovNetwork, Potential, testing
from pgm.engines.elimination import ordering, tree
from pgm.testing import check_engine

EXACT = JunctionTree()
COMPETITION = [
    f"{family}_{number}"
    for family, numbers in {
        "Alchemy": [11],
        "CSP": [11, 12],
        "DBN": [11, 14],
        "Grids": [11, 12, 14, 15],
        "ObjectDetection": [11, 12],
        "Pedigree": [11, 12],
        "Promedus": [11, 24, 34],
        "Segmentation": [11, 12],
        "linkage": [16],
    }.items()
    for number in numbers
]


@pytest.mark.parametrize("name", COMPETITION)
def test_competition_models_are_solved_exactly_by_default(data, name):
    path = data / "uai" / "marginals" / f"{name}.uai"
    net = pgm.read(path, f"{path}.evid")
    found, log_z = pgm.marginals(net), pgm.log_partition(net)
    assert found.exact
    assert log_z.exact
    published = iter(path.with_suffix(".uai.MAR").read_text().split()[2:])
    for variable in net.variables:
        expected = list(map(float, itertools.islice(published, int(next(published)))))
        assert found.table(variable) == pytest.approx(expected, abs=1e-5)
    assert f"{log_z.value / np.log(10):.6g}" == path.with_suffix(".uai.PR").read_text().split()[1]


def tangle(seed):
    """Wide enough that tables span many blocks, with mixed sizes, zeros and evidence."""
    random = np.random.default_rng(seed)
    sizes = dict(enumerate(random.permutation([1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5]).tolist()))
    cliques = []
    for arity in random.choice([1, 2, 2, 3, 4, 5], 20 + 12 * seed):
        scope = random.permutation(len(sizes))[:arity].tolist()
        table = random.normal(0, 0.3, [sizes[each] for each in scope])
        table[random.random(table.shape) < 0.01] = np.inf
        table.flat[0] = 0
        cliques.append(Clique(scope, Potential(energy=table), random.uniform(0, 2)))
    return MarkovNetwork(sizes, cliques).given({seed % 13: 0}).tempered(1.5)


def assert_all_answers_are_right(net, engine):
    oracle, names = testing.Enumeration(net), list(net.variables)
    joints = [tuple(names[:-4:-1]), tuple(names[::4]), *(c.variables for c in net.cliques[:5])]
    found = pgm.marginals(net, engine, over=[*names, *joints])
    for key in found:
        expected = oracle.marginal(key) if key in names else oracle.marginal(*key)
        np.testing.assert_allclose(found.table(key), expected, atol=1e-11)
    assert pgm.log_partition(net, engine).value == pytest.approx(oracle.log_z, abs=1e-10)

    def assert_ranked(solution, energies):
        ranked = [solution, *solution.runners_up]
        assert len({each.indices.tobytes() for each in ranked}) == len(ranked)
        expected = np.sort(energies[energies < np.inf], axis=None)[:12]
        assert [each.energy for each in ranked] == pytest.approx(expected)
        assert [energies[tuple(each.indices.flat)] for each in ranked] == pytest.approx(expected)
        assert solution.optimal

    assert_ranked(pgm.most_probable(net, engine, best=12), oracle.energies)
    summed = -logsumexp(-oracle.energies, axis=tuple(a for a in range(len(names)) if a % 3))
    assert_ranked(pgm.most_probable(net, engine, over=names[::3], best=12), summed)


@pytest.mark.parametrize("seed", range(12))
def test_wide_models_agree_with_enumeration(seed):
    assert_all_answers_are_right(tangle(seed), EXACT)


def test_the_wide_models_do_span_several_blocks():
    assert EXACT.cost(pgm.compile(tangle(8))).largest > 8 * tree.BLOCK


@pytest.mark.parametrize("seed", [0, 4, 8])
def test_draws_are_exact(seed):
    net = tangle(seed).tempered(0.5)
    samples = pgm.sample(net, 50_000, seed=seed)
    assert samples.exact
    assert fit.p_value(net, samples) > 1e-4


def test_draws_continue_their_stream():
    net = tangle(0)
    first = pgm.sample(net, 30, seed=4)
    both = np.concatenate([first.array, pgm.sample(net, 20, start=first).array], axis=1)
    assert np.array_equal(both, pgm.sample(net, 50, seed=4).array)


@pytest.mark.parametrize("graph", [pgm.grid((8, 60)), nx.random_regular_graph(3, 70, seed=0)])
def test_less_memory_costs_time_and_changes_no_bit(graph):
    net = zoo.build("arbitrary", graph)
    model, roomy = pgm.compile(net), EXACT.cost(pgm.compile(net))
    tight = JunctionTree(memory=roomy.memory * (0.2 if len(graph) > 100 else 0.8))
    assert tight.cost(model).memory <= tight.memory
    assert tight.cost(model).seconds > roomy.seconds
    edge = next(iter(graph.edges))
    for ask in (
        lambda engine: pgm.marginals(net, engine).array,
        lambda engine: pgm.marginals(net, engine, over=[edge]).array,
        lambda engine: pgm.sample(net, 5, engine, seed=0).array,
        lambda engine: pgm.most_probable(net, engine, best=3).runners_up[-1].array,
    ):
        assert np.array_equal(ask(tight), ask(EXACT))
    with pytest.raises(pgm.TooLarge, match="of memory"):
        pgm.marginals(net, JunctionTree(memory=roomy.largest))


@given(testing.networks(), st.sampled_from([1e-9, 1e-3, 1e6]))
def test_nothing_overflows_at_any_temperature(net, temperature):
    net = net.tempered(temperature)
    oracle = testing.Enumeration(net)
    finite = np.abs(oracle.energies[oracle.energies < np.inf])
    slack = 1e-12 * (
        1 + finite.max(initial=0) + sum(f.magnitude for f in net.factors) / temperature
    )
    assert pgm.log_partition(net, EXACT).value == pytest.approx(oracle.log_z, abs=slack)
    if finite.size:
        assert pgm.marginals(net, EXACT).array.sum() == pytest.approx(len(net.variables))


def test_opposed_extremes_do_not_underflow():
    """Messages of exp(−5000) meet evidence of exp(5000)."""
    chain = nx.path_graph(101)
    pulls = [Clique([v], Potential(energy=[0, 100]), 1 if v < 50 else -1) for v in range(100)]
    same = pgm.on_edges(chain, Potential(allowed=np.eye(2)))
    net = MarkovNetwork(chain, [same, *pulls, Clique([100], Potential(psi=[1, 3]))], states=2)
    np.testing.assert_allclose(pgm.marginals(net).array, [[0.25, 0.75]] * 101)


def test_a_large_constant_swamps_nothing():
    huge = Clique(["a", "b"], Potential(energy=[[0, 0], [1e18, 1e18]]))
    net = MarkovNetwork("ab", [huge, Clique(["b"], Potential(psi=[1, 3]))], states=2)
    assert pgm.marginals(net.given({"a": 1}))["b"][1] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("graph", "width"),
    [
        (nx.star_graph(20_000), 1),
        (nx.random_labeled_tree(20_000, seed=0), 1),
        (nx.complete_bipartite_graph(2, 20_000), 2),
        (nx.wheel_graph(20_000), 3),
        (pgm.grid((18, 90)), 18),
        (pgm.grid((90, 16), neighbors=8), 17),
        (nx.Graph(sorted(nx.grid_2d_graph(20, 20).edges, key=hash)), 20),
    ],
)
def test_good_orders_are_found(graph, width):
    net = MarkovNetwork(graph, [pgm.on_edges(graph, pgm.potentials.potts())], states=2)
    assert EXACT.cost(pgm.compile(net)).width <= width


def test_zeros_and_evidence_make_a_wide_model_narrow():
    graph = nx.complete_graph(60)
    net = MarkovNetwork(graph, [pgm.on_edges(graph, Potential(allowed=np.eye(3)))], states=3)
    assert not EXACT.cost(pgm.compile(net)).fits
    assert pgm.marginals(net.given({0: 2}), EXACT)[59] == {0: 0, 1: 0, 2: 1}


@pytest.mark.parametrize(
    "graph", [nx.complete_graph(80), pgm.grid((60, 60)), pgm.grid((30, 30, 3))]
)
def test_the_default_falls_back_and_says_so(graph):
    net = MarkovNetwork(graph, [pgm.on_edges(graph, pgm.potentials.potts(), 0.001)], states=3)
    assert not EXACT.cost(pgm.compile(net)).fits
    assert not pgm.marginals(net, seed=0).exact
    assert not pgm.sample(net, 2, seed=0).exact


def test_a_large_random_graph_is_seen_to_be_hopeless_and_a_narrow_one_is_not():
    def cost(graph):
        edges = pgm.on_edges(graph, pgm.potentials.potts())
        return EXACT.cost(pgm.compile(pgm.MarkovNetwork(graph, [edges], states=2)))

    assert cost(nx.gnm_random_graph(20_000, 60_000, seed=0)).width > 50
    assert cost(nx.circulant_graph(20_000, [1, 2, 3])).fits


def test_a_job_that_would_outlast_the_time_limit_is_not_started():
    net = zoo.build("binary", pgm.grid((24, 24)))
    with pytest.raises(pgm.TooLarge):
        pgm.marginals(net, EXACT, time_limit=0.1)
    with warnings.catch_warnings(action="ignore", category=pgm.ConvergenceWarning):
        assert not pgm.marginals(net, time_limit=0.1).exact


def test_tiny_models_keep_the_contract_with_a_search_for_the_order(monkeypatch):
    monkeypatch.setattr(ordering, "TRIVIAL", 0)
    check_engine(pgm.JunctionTree(), examples=30)
