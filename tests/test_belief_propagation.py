import networkx as nx
import numba
import numpy as np
import pytest
import zoo
from formulas import FORMULAS, formula_and_table

import pgm
from pgm import BeliefPropagation, Clique, MarkovNetwork, Potential, on_edges, on_nodes, on_scopes
from pgm.engines.messages import products
from pgm.potentials import potts
from pgm.testing import check_engine

BP, EXACT = BeliefPropagation(), pgm.JunctionTree()
FOREST = nx.disjoint_union(nx.random_labeled_tree(30, seed=1), nx.star_graph(5))
unconverged = pytest.mark.filterwarnings("ignore::pgm.ConvergenceWarning")


def assert_exact(net):
    found, log_z = pgm.marginals(net, BP), pgm.log_partition(net, BP)
    best = pgm.most_probable(net, BP)
    assert (found.exact, log_z.exact, best.optimal) == (True, True, True)
    assert found.array == pytest.approx(pgm.marginals(net, EXACT).array, abs=1e-8)
    assert log_z.value == pytest.approx(pgm.log_partition(net, EXACT).value, rel=1e-11)
    assert best.energy == pytest.approx(pgm.most_probable(net, EXACT).energy)


def tree_of_cliques(gain, forbidden=0.0):
    random = np.random.default_rng(0)
    sizes = dict(enumerate([2, 3, 9, 2, 4, 3, 2, 10, 3, 2]))
    scopes = (3, 0, 2), (2, 5), (4, 1, 5, 9), (7, 3, 6), (8, 7), (2,)
    tables = [gain * random.normal(size=[sizes[each] for each in scope]) for scope in scopes]
    tables = [np.where(random.random(each.shape) < forbidden, np.inf, each) for each in tables]
    pairs = zip(scopes, tables, strict=True)
    return MarkovNetwork(sizes, [Clique(scope, Potential(energy=table)) for scope, table in pairs])


def spin_glass(side, coupling, states=2):
    grid, random = pgm.grid((side, side)), np.random.default_rng(1)
    own = Potential(energy=random.random((side, side, states)), batched=True)
    scales = coupling * random.normal(size=grid.number_of_edges())
    return MarkovNetwork(
        grid, [on_nodes(grid, own), on_edges(grid, potts(), scales)], states=states
    )


def test_it_keeps_the_contract():
    check_engine(BP, examples=40)


@pytest.mark.parametrize("model", [model for model in zoo.MODELS if model != "triples"])
def test_it_is_exact_on_a_forest(model):
    assert_exact(zoo.build(model, FOREST))


@pytest.mark.parametrize("gain", [1, 1e4])
@pytest.mark.parametrize("forbidden", [0, 0.4])
def test_it_is_exact_on_a_tree_of_larger_cliques(gain, forbidden):
    assert_exact(tree_of_cliques(gain, forbidden))
    assert_exact(tree_of_cliques(gain).given({0: 1, 9: 0}))


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("gain", [1 / 64, 1, 30, 2048, -1 / 4, -2048])
def test_formulas_and_tables_are_exact_at_any_stiffness(formula, gain):
    for net in formula_and_table(formula, gain, nx.path_graph(6)):
        assert_exact(net)


def test_cliques_whose_weights_would_not_fit_are_summed_as_energies():
    table = Potential(energy=np.random.default_rng(0).random((40, 40, 40)))
    scopes = [(first, first + 1, first + 2) for first in range(0, 140, 2)]
    assert_exact(MarkovNetwork(range(141), [on_scopes(scopes, table, np.arange(70))], states=40))


def textbook(net, iterations=300):
    """Flooding sum-product on a factor graph: the variables' and cliques' beliefs, and ln Z."""
    model = pgm.compile(net)
    cliques = [(scope, np.exp(-table)) for scope, table in model.cliques()]
    heard = {(c, v): np.ones(model.sizes[v]) for c, (scope, _) in enumerate(cliques) for v in scope}
    around = [[c for c, u in heard if u == v] for v in range(len(model))]

    def told(v, but):
        return np.prod([np.ones(model.sizes[v]), *(heard[c, v] for c in around[v] if c != but)], 0)

    def belief(c, skipped, kept):
        scope, psi = cliques[c]
        rows = [part for v in scope if v != skipped for part in (told(v, c), [v])]
        table = np.einsum(psi, scope, *rows, kept)
        return table / table.sum()

    for _ in range(iterations):
        heard = {(c, v): (old + belief(c, v, [v])) / 2 for (c, v), old in heard.items()}
    singles = [told(v, None) / told(v, None).sum() for v in range(len(model))]
    joints = [belief(c, None, scope) for c, (scope, _) in enumerate(cliques)]
    log_z = sum((len(around[v]) - 1) * (p * np.log(p)).sum() for v, p in enumerate(singles))
    for p, (_, psi) in zip(joints, cliques, strict=True):
        log_z -= (p[p > 0] * np.log(p[p > 0] / psi[p > 0])).sum()
    return singles, {scope: p for (scope, _), p in zip(cliques, joints, strict=True)}, log_z


@pytest.mark.parametrize("model", ["binary", "potts", "constrained", "triples", "truncated square"])
def test_on_loops_it_finds_the_fixed_point_of_the_textbook(model):
    net = zoo.build(model, nx.lollipop_graph(4, 2)).tempered(2)
    singles, joints, log_z = textbook(net, 80)
    sets = [set(scope) for scope, _ in pgm.compile(net).cliques()]
    joints = {s[::-1]: p.T for s, p in joints.items() if len(s) > 1 and sets.count(set(s)) == 1}
    for engine in (BP, BeliefPropagation(damping=0.5), BeliefPropagation(damping=0.3)):
        found, estimate = pgm.marginals(net, engine), pgm.log_partition(net, engine)
        assert (found.converged, found.exact, estimate.exact) == (True, False, False)
        assert found.array == pytest.approx(np.array(singles), abs=1e-5)
        assert estimate.value == pytest.approx(log_z, abs=1e-5)
    found = pgm.marginals(net, BP, over=joints)
    for scope, table in joints.items():
        assert found.table(scope) == pytest.approx(table, abs=1e-5)


@unconverged
@pytest.mark.parametrize("damping", [0, 0.5])
@pytest.mark.parametrize("temperature", [1, 1 / 12])
@pytest.mark.parametrize("model", ["potts", "arbitrary", "mixed", "truncated square"])
def test_weights_and_energies_send_the_same_messages(monkeypatch, model, temperature, damping):
    net, found = zoo.build(model, "torus").tempered(temperature), []
    engine = BeliefPropagation(iterations=3, damping=damping)
    for strongest in (products.STRONGEST, -1):
        monkeypatch.setattr(products, "STRONGEST", strongest)
        found.append(pgm.marginals(net, engine).array)
    assert found[0] == pytest.approx(found[1], abs=1e-9)


def test_joints_lie_within_cliques():
    net, over = tree_of_cliques(1, 0.2).given({1: 0}), [(9, 4), (0, 2, 3), (5, 1, 4), (1, 8)]
    found, true = (pgm.marginals(net, engine, over=over) for engine in (BP, EXACT))
    assert found.array == pytest.approx(true.array)
    with pytest.raises(pgm.Unsupported, match=r"none holds \(0, 9\)"):
        pgm.marginals(net, BP, over=[(0, 9)])


def test_damping_sets_in_where_messages_swing():
    graph = nx.complete_graph(8)
    random = np.random.default_rng(1)
    cliques = [on_edges(graph, potts(), 1.5 * random.normal(size=28))]
    cliques.append(on_nodes(graph, Potential(energy=random.random((8, 2)), batched=True)))
    net = MarkovNetwork(graph, cliques, states=2)
    with pytest.warns(pgm.ConvergenceWarning, match="still changing"):
        assert not pgm.marginals(net, BeliefPropagation(damping=0)).converged
    assert pgm.marginals(net, BP).converged


@unconverged
def test_heavy_damping_does_not_pass_for_rest():
    engine = BeliefPropagation(iterations=20, damping=1 - 1e-9)
    assert not any(pgm.marginals(spin_glass(4, 1, states), engine).converged for states in (2, 3))


@unconverged
def test_messages_that_grow_without_end_rule_nothing_out_and_never_rest():
    graph, equal = nx.complete_graph(5), Potential(allowed=np.eye(2, dtype=bool))
    cliques = [on_edges(graph, equal), Clique([0], Potential(psi=[2, 3]))]
    net, engine = MarkovNetwork(graph, cliques, states=2), BeliefPropagation(3000, damping=0)
    found = pgm.marginals(net, engine)
    assert not found.converged
    assert found.array.min() > 0
    assert np.isfinite(pgm.log_partition(net, engine).value)


@unconverged
@pytest.mark.parametrize("states", [2, 5])
def test_threads_change_nothing(monkeypatch, states):
    graph, found = nx.random_regular_graph(3, 6000, seed=0), []
    net = zoo.pairwise(
        graph, states, potts(), Potential(energy=range(states)), np.random.default_rng(0)
    )
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        found.append(pgm.marginals(net, BeliefPropagation(30, damping=0.9)).array)
    assert np.array_equal(*found)


@unconverged
def test_with_no_time_it_says_so():
    found = pgm.marginals(spin_glass(200, 1, 8), BP, time_limit=0)
    assert not found.converged
    assert found.array.sum(axis=-1) == pytest.approx(np.ones((200, 200)))


@pytest.mark.parametrize(
    "options", [{"iterations": 0}, {"damping": 1}, {"damping": -0.1}, {"tolerance": 0}]
)
def test_bad_options_are_named(options):
    with pytest.raises(pgm.InvalidInput, match=next(iter(options))):
        BeliefPropagation(**options)
