"""Small networks that between them reach every path and layout of the sweep."""

import networkx as nx
import numpy as np

import pgm
from pgm import Clique, MarkovNetwork, Potential, on_edges, on_nodes, on_scopes
from pgm.potentials import absolute_difference, potts, squared_difference, truncated

GRAPHS = {
    "lattice": lambda: pgm.grid((3, 4), neighbors=8),
    "torus": lambda: pgm.grid((4, 6), periodic=True),
    "odd torus": lambda: pgm.grid((3, 5), periodic=True),
    "masked": lambda: pgm.grid((4, 4), mask=np.arange(16).reshape(4, 4) % 5 != 1),
    "volume": lambda: pgm.grid((2, 3, 2)),
    "irregular": lambda: nx.barabasi_albert_graph(14, 2, seed=1),
}


def pairwise(graph, states, pair, unary, random, observed=None, gain=1.0):
    scales = gain * random.integers(1, 5, graph.number_of_edges()) / 4
    cliques = [on_edges(graph, pair, scales), on_nodes(graph, unary, gain, observed)]
    return MarkovNetwork(graph, cliques, states=states)


def tables(random, *shape, batched=False):
    """Multiples of 1/4, whose sums are exact, so that ties are real."""
    return Potential(energy=random.integers(-4, 5, shape) / 4, batched=batched)


def binary(graph, random, gain=1.0):
    unary = tables(random, len(graph), 2, batched=True)
    pair = tables(random, graph.number_of_edges(), 2, 2, batched=True)
    return pairwise(graph, [-1, 1], pair, unary, random, gain=gain)


def stiff_binary(graph, random):
    """Large couplings that cancel, which float32 would get wrong."""
    net = binary(graph, random)
    stiff = [on_edges(graph, potts(), sign * 5000.25) for sign in (1, -1)]
    return MarkovNetwork(graph, [*net.cliques, *stiff], states=[-1, 1])


def formula(potential, states, gain=1.0):
    def build(graph, random):
        observed = random.integers(0, 2 * states, len(graph)) / 2
        return pairwise(graph, states, potential, potential, random, observed, gain)

    return build


def potts_model(graph, random):
    own = Potential(energy=lambda a, b: 0.75 * (a != b))
    return pairwise(graph, list("abcde"), own, tables(random, len(graph), 5, batched=True), random)


def own_l1(graph, random):
    distance = Potential(energy=lambda a, b: abs(a - b) / 8)
    observed = 2 * random.integers(0, 64, len(graph))
    return pairwise(graph, range(0, 128, 2), distance, distance, random, observed)


def curvature(graph, random):
    """Some weights are negative, and one variable has no data."""
    seen = np.ma.masked_array(random.integers(-8, 40, len(graph)) / 2, np.arange(len(graph)) == 1)
    numbers = {node: number for number, node in enumerate(graph)}
    ends = np.array([(numbers[u], numbers[v]) for u, v in graph.edges])
    scales = np.where((ends == 1).any(axis=1), 4, random.choice([-1, 4], len(ends))) / 512
    square = squared_difference()
    cliques = [on_edges(graph, square, scales), on_nodes(graph, square, 1 / 16, seen)]
    return MarkovNetwork(graph, cliques, states=range(0, 36, 2))


def arbitrary(graph, random):
    pair = tables(random, graph.number_of_edges(), 3, 3, batched=True)
    return pairwise(graph, 3, pair, tables(random, 3), random)


def constrained(graph, random):
    not_both_last = Potential(energy=[[0, 0.5, 1], [0.25, 0, 0], [0.5, 0, np.inf]])
    return pairwise(graph, 3, not_both_last, tables(random, 3), random)


def pinned_binary(graph, random):
    unary = random.choice([[0, 1], [0.5, 0], [np.inf, 0], [0, np.inf]], len(graph))
    return pairwise(graph, 2, potts(), Potential(energy=unary, batched=True), random)


def triples(graph, random):
    scopes = [(u, v, w) for u, v in graph.edges for w in graph[v] if w != u][::3]
    return MarkovNetwork(graph, [on_scopes(scopes, tables(random, 2, 2, 2))], states=2)


def mixed(graph, random):
    sizes = {node: int(random.integers(1, 4)) for node in graph}
    cliques = [Clique([v, u], tables(random, sizes[v], sizes[u])) for u, v in graph.edges]
    return MarkovNetwork(sizes, cliques)


# Each model, and the path that it should get.
MODELS = {
    "binary": (binary, "TwoState"),
    "stiff binary": (stiff_binary, "TwoState"),
    "pinned binary": (pinned_binary, "TwoState"),
    "l1": (formula(absolute_difference(), 40, 1 / 4), "Linear"),
    "own l1": (own_l1, "Linear"),
    "repulsive l1": (formula(absolute_difference(), 40, -1 / 16), "Linear"),
    "truncated l1": (formula(truncated(absolute_difference(), 6.5), 80, 1 / 4), "Linear"),
    "square": (formula(squared_difference(), 40, 1 / 64), "Quadratic"),
    "curvature": (curvature, "Quadratic"),
    "truncated square": (formula(truncated(squared_difference(), 5), 6, 1 / 2), "Dense"),
    "potts": (potts_model, "Dense"),
    "arbitrary": (arbitrary, "Dense"),
    "constrained": (constrained, "Dense"),
    "triples": (triples, "Dense"),
    "mixed": (mixed, "Dense"),
}


def build(model, graph, seed=0):
    graph = GRAPHS[graph]() if isinstance(graph, str) else graph
    return MODELS[model][0](graph, np.random.default_rng(seed))


def spin_glass(side, strength=1.0, seed=0):
    graph, random = pgm.grid((side, side), periodic=True), np.random.default_rng(seed)
    couplings = random.normal(0, strength, graph.number_of_edges())
    fields = Potential(energy=random.normal(0, 0.3, (len(graph), 2)), batched=True)
    cliques = [on_edges(graph, potts(), couplings), on_nodes(graph, fields)]
    return MarkovNetwork(graph, cliques, states=2)


def ferromagnet(side, temperature):
    grid = pgm.grid((side, side), periodic=True)
    align = pgm.on_edges(grid, pgm.potentials.product())
    return MarkovNetwork(grid, [align], states=[-1, 1]).tempered(temperature)


def allowed_state(net, seed=0):
    return pgm.sample(net, 1, pgm.Gibbs(burn_in=0, chains=1), seed=seed).array[0, 0]


def as_mapping(net, array):
    return dict(zip(net.variables, np.ma.compressed(array).tolist(), strict=True))
