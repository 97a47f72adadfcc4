"""The questions that a network's graph alone answers."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx
import numpy as np

from pgm import memory
from pgm.arrays import Ints, brief
from pgm.errors import InvalidInput
from pgm.network.cliques import Clique
from pgm.network.network import MarkovNetwork, require_network
from pgm.network.potential import Potential


def markov_blanket(net: MarkovNetwork, variable: Hashable) -> set[Any]:
    """The variable's neighbors: given them, it is independent of all the rest."""
    require_network(net)
    index = net.variables.index(variable)
    around = {int(other) for _, _, rows in net.cliques_around(index) for other in rows.flat}
    return {net.variables[other] for other in around - {index}}


def separates(
    net: MarkovNetwork,
    separator: Iterable[Hashable],
    first: Iterable[Hashable],
    second: Iterable[Hashable],
) -> bool:
    """Whether every path from `first` to `second` passes through `separator`.

    If so, the two are independent given the separator. Each argument is a collection of variables
    or a single one. Observed variables block paths too.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    require_network(net)
    count = len(net.variables)
    open_ = np.ones(count, bool)
    open_[_indices(net, separator)] = False
    ends = [_indices(net, first), _indices(net, second)]
    for overlap in (end[~open_[end]] for end in ends):
        if len(overlap):
            raise InvalidInput(f"variable {brief(net.variables[overlap[0]])} is in the separator")
    open_[net.observed.indices] = False
    links = [np.empty((2, 0), np.int32)]
    for rows in (factors.scopes.rows for factors in net.factors if factors.scopes.arity > 1):
        hub = rows[np.arange(len(rows)), open_[rows].argmax(axis=1)]  # an open member, if any
        links += [np.stack([hub, column])[:, open_[column]] for column in rows.T]
    pairs = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    part = connected_components(graph, directed=False)[1]
    return not np.isin(*(part[end[open_[end]]] for end in ends)).any()


def _indices(net: MarkovNetwork, names: Any) -> Ints:
    single = names in net.variables or isinstance(names, str) or not isinstance(names, Iterable)
    return net.variables.indices([names] if single else names)


def maximal_cliques(net: MarkovNetwork) -> list[tuple[Any, ...]]:
    """The largest fully connected sets of variables, each in variable order."""
    return [tuple(net.variables[index] for index in scope) for scope in _maximal_scopes(net)]


def _maximal_scopes(net: MarkovNetwork) -> list[list[int]]:
    require_network(net)
    return sorted(sorted(map(net.variables.index, each)) for each in nx.find_cliques(net.graph))


def over_maximal_cliques(net: MarkovNetwork) -> MarkovNetwork:
    """The same distribution and energies, with one potential for each maximal clique."""
    scopes, sizes = _maximal_scopes(net) or [[]], net.states.sizes.tolist()
    shapes = [[sizes[index] for index in scope] for scope in scopes]
    memory.require(24 * sum(map(math.prod, shapes)), "the tables of the maximal cliques")
    tables = [np.zeros(shape) for shape in shapes]
    holding = defaultdict(set)
    for number, scope in enumerate(scopes):
        for index in scope:
            holding[index].add(number)
    for rows, stack in (each for factors in net.factors for each in factors.stacks()):
        for row, energies in zip(rows.tolist(), stack, strict=True):
            choices = sorted((holding[index] for index in row), key=len)
            home = min(set.intersection(*choices)) if choices else 0
            own = [scopes[home].index(index) for index in row]
            others = [axis for axis in range(len(scopes[home])) if axis not in own]
            tables[home].transpose(others + own)[...] += energies
    names = list(net.variables)
    cliques = [
        Clique([names[index] for index in scope], Potential(energy=table / net.temperature))
        for scope, table in zip(scopes, tables, strict=True)
    ]
    return MarkovNetwork(net.variables, cliques, net.states).given(net.evidence)
