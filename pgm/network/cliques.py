"""Cliques as users declare them: one at a time, or a batch held in arrays."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from pgm.arrays import Array, Floats, Ints, brief, frozen, rows_with_repeats
from pgm.errors import InvalidInput
from pgm.network.grid import Grid
from pgm.network.potential import Potential, checked, numbers
from pgm.network.scopes import Rows, Scopes
from pgm.network.variables import Names, Variables, variables_of

_REAL = int | float | np.integer | np.floating
_NOT_IN_ORDER = (str, set, frozenset)


@dataclass(frozen=True, slots=True, init=False)
class Clique:
    """A potential over any number of variables, with its energy multiplied by `scale`.

    A forbidden state stays forbidden at scale 0. Cliques that repeat all count.
    """

    variables: tuple[Any, ...]
    potential: Potential
    scale: float

    def __init__(self, variables: Iterable[Hashable], potential: Potential, scale: float = 1):
        names = _scope(variables)
        if checked(potential).batched:
            raise InvalidInput("a batched potential needs on_nodes, on_edges or on_scopes")
        if not (isinstance(scale, _REAL) and math.isfinite(scale)):
            raise InvalidInput(f"a clique's scale must be a finite number, not {brief(scale)}")
        object.__setattr__(self, "variables", names)
        object.__setattr__(self, "potential", potential)
        object.__setattr__(self, "scale", float(scale))


class Part(NamedTuple):
    """Some of a batch's cliques: all of them, or those in one direction of a grid."""

    scopes: Scopes
    scale: Floats  # one number, or one for each clique
    which: Ints | None  # each clique's table in a batched potential
    observed: Array | None = None


@dataclass(frozen=True, eq=False)
class CliqueBatch:
    """What `on_nodes`, `on_edges` and `on_scopes` return. Its scopes index `names`."""

    names: Variables
    potential: Potential
    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return sum(len(part.scopes) for part in self.parts)

    def __repr__(self) -> str:
        return f"<{len(self):,} cliques with {self.potential!r}>"


def on_nodes(
    graph: Iterable[Hashable],
    potential: Potential,
    scale: ArrayLike | str = 1,
    observed: ArrayLike | Mapping[Any, Any] | str | None = None,
) -> CliqueBatch:
    """One clique on each node of a graph, or on each of some names.

    Args:
        graph: The nodes.
        potential: A potential of one variable, or with `observed`, of it and its observation.
        scale: A number, a node attribute's name, or an array in node order or shaped like the grid.
        observed: Each node's observation: an array like `scale`, a mapping from nodes, or an
            attribute's name. A node whose observation is masked, NaN or None gets no clique.
    """
    names = variables_of(graph)
    if isinstance(scale, str):
        scale = _attribute(_nodes_of(graph, scale), scale, "node")
    scales = numbers(scale, "the scale")
    scales = names.flatten(scales, "the scale") if scales.ndim else scales
    which = None
    if checked(potential).batched:
        tables = _table_numbers(potential, 1 if observed is None else 2)
        which = names.flatten(tables, "the batch of tables")
    indices = np.arange(len(names), dtype=np.int32)
    values = None
    if observed is not None:
        values, missing = _observations(graph, names, observed)
        if missing.any():
            indices = indices[~missing]
            values, scales = values[indices], scales[indices] if scales.ndim else scales
            which = None if which is None else which[indices]
    return _batch(names, potential, [Part(Rows(indices[:, None]), scales, which, values)])


def on_edges(graph: nx.Graph, potential: Potential, scale: ArrayLike | str = 1) -> CliqueBatch:
    """One clique on each edge of an undirected graph, in the direction of `graph.edges`.

    Args:
        graph: Any undirected networkx graph. Parallel edges all count.
        potential: A potential of two variables.
        scale: A number, an edge attribute's name, or an array in the order of `graph.edges`. On a
            `pgm.grid` it may be shaped `(len(grid.offsets), *shape)`: entry `[d, p]` is for the
            edge from p to p + offsets[d], and entries with no edge are ignored.
    """
    if not isinstance(graph, nx.Graph):
        raise InvalidInput(f"on_edges needs a networkx graph, not {brief(graph)}; try on_scopes")
    if graph.is_directed():
        raise InvalidInput("a Markov network is undirected, but this graph is directed")
    if isinstance(graph, Grid):
        return _on_grid_edges(graph, checked(potential), scale)
    names = variables_of(graph)
    index = dict(zip(graph, itertools.count()))
    ends = map(index.__getitem__, itertools.chain.from_iterable(graph.edges()))
    rows = np.fromiter(ends, np.int32).reshape(-1, 2)
    if isinstance(scale, str):
        edges = (((u, v), data) for u, v, data in graph.edges(data=True))
        scale = _attribute(edges, scale, "edge")
    return _on_rows(names, rows, potential, scale)


def on_scopes(
    scopes: Iterable[Iterable[Hashable]], potential: Potential, scale: ArrayLike = 1
) -> CliqueBatch:
    """One clique on each scope. The scopes are equally long; `scale` may give one for each."""
    if isinstance(scopes, np.ndarray) and scopes.ndim == 2 and scopes.dtype.kind in "iu":
        distinct, rows = np.unique(scopes, return_inverse=True)
        return _on_rows(
            Names(tuple(distinct.tolist())), rows.reshape(scopes.shape), potential, scale
        )
    if not isinstance(scopes, Iterable):
        raise InvalidInput(f"on_scopes needs a list of scopes, not {brief(scopes)}")
    listed = [_scope(scope) for scope in scopes]
    lengths = sorted(set(map(len, listed)))
    if len(lengths) > 1:
        raise InvalidInput(f"the scopes of a batch must be equally long, not of lengths {lengths}")
    flat = list(itertools.chain.from_iterable(listed))
    names = Names(tuple(dict.fromkeys(flat)))
    rows = names.indices(flat).reshape(len(listed), lengths[0] if listed else 0)
    return _on_rows(names, rows, potential, scale)


def _on_rows(names: Variables, rows: Ints, potential: Potential, scale: ArrayLike) -> CliqueBatch:
    if len(repeats := rows_with_repeats(rows)):
        _scope(names[index] for index in rows[repeats[0]])  # raises, with the variable's name
    scales = numbers(scale, "the scale")
    which = _table_numbers(potential, rows.shape[1]) if checked(potential).batched else None
    for array, what in ((scales if scales.ndim else None, "scale"), (which, "batch of tables")):
        if array is not None and array.shape != (len(rows),) and len(rows):
            raise InvalidInput(
                f"the {what} has shape {array.shape}, but there are {len(rows):,} cliques"
            )
    return _batch(names, potential, [Part(Rows(rows.astype(np.int32)), scales, which)])


def _on_grid_edges(graph: Grid, potential: Potential, scale: ArrayLike | str) -> CliqueBatch:
    if isinstance(scale, str):
        directions = zip(graph.offsets, graph.edge_attributes, strict=True)
        scales = [np.array(each) for each in _attribute(directions, scale, "grid direction")]
    else:
        scales = _by_direction(graph, numbers(scale, "the scale"), "the scale")
    which: Sequence[Ints | None] = [None] * len(scales)
    if potential.batched:
        which = _by_direction(graph, _table_numbers(potential, 2), "the batch of tables")
    return _batch(graph.lattice, potential, map(Part, graph.stencils, scales, which))


def _by_direction(graph: Grid, per_edge: Array, what: str) -> list[Array]:
    pictures = (len(graph.offsets), *graph.shape)
    if per_edge.ndim == 0:
        return [per_edge] * len(graph.offsets)
    if per_edge.shape == pictures:
        return [s.at_sources(each) for s, each in zip(graph.stencils, per_edge, strict=True)]
    if per_edge.shape == (graph.number_of_edges(),):
        return [per_edge[places] for places in graph.edge_numbers()]
    raise InvalidInput(
        f"{what} has shape {per_edge.shape}, but this grid calls for "
        f"({graph.number_of_edges()},) or {pictures}"
    )


def _batch(names: Variables, potential: Potential, parts: Iterable[Part]) -> CliqueBatch:
    kept = tuple(part for part in parts if len(part.scopes))
    for part in kept:
        finite = np.isfinite(frozen(part.scale))
        if not finite.all():
            raise InvalidInput(f"a scale must be finite, not {part.scale.flat[np.argmin(finite)]}")
    return CliqueBatch(names, potential, kept)


def _scope(variables: Iterable[Hashable]) -> tuple[Any, ...]:
    if isinstance(variables, _NOT_IN_ORDER) or not hasattr(variables, "__iter__"):
        raise InvalidInput(f"a clique's variables must be a list, in order, not {brief(variables)}")
    names = tuple(variables.tolist() if isinstance(variables, np.ndarray) else variables)
    try:
        distinct = len(set(names))
    except TypeError as error:
        raise InvalidInput(f"variable names must be hashable: {error}") from None
    if distinct < len(names):
        repeated = max(names, key=names.count)
        raise InvalidInput(f"the clique on {brief(names)} has variable {brief(repeated)} twice")
    return names


def _table_numbers(potential: Potential, arity: int) -> Ints:
    """The number of each table in a batched potential, shaped like its leading axes."""
    shape = potential.energy.shape
    if len(shape) <= arity:
        raise InvalidInput(f"a batch of tables with {arity} axes each cannot have shape {shape}")
    leading = shape[: len(shape) - arity]
    return np.arange(math.prod(leading)).reshape(leading)


def _nodes_of(graph: Any, attribute: str) -> Any:
    if not isinstance(graph, nx.Graph):
        raise InvalidInput(f"the attribute {attribute!r} can only be read from a networkx graph")
    return graph.nodes(data=True)


def _attribute(items: Iterable[tuple[Any, Mapping[str, Any]]], name: str, kind: str) -> list[Any]:
    values = []
    for item, attributes in items:
        if name not in attributes:
            raise InvalidInput(f"{kind} {brief(item)} has no attribute {name!r}")
        values.append(attributes[name])
    return values


def _observations(graph: Any, names: Variables, observed: Any) -> tuple[Array, Array]:
    """A private flat copy of the observations, and which of them are missing."""
    if isinstance(observed, str):
        nodes = _nodes_of(graph, observed)
        if len(names) and not any(observed in data for _, data in nodes):
            raise InvalidInput(f"no node has the attribute {observed!r}")
        observed = {node: data.get(observed) for node, data in nodes}
    if isinstance(observed, Mapping):
        values = np.full(len(names), None)
        values[names.indices(observed)] = np.fromiter(observed.values(), object, len(observed))
    elif isinstance(observed, list | tuple) and len(names.shape) == 1:  # keeps tuples whole
        values = names.flatten(np.fromiter(observed, object, len(observed)), "observed")
    else:
        array = observed if isinstance(observed, np.ndarray) else np.asarray(observed, object)
        values = names.flatten(array, "observed")
    missing = np.ma.getmaskarray(values)
    values = np.array(np.ma.getdata(values))
    if values.dtype == object:
        missing = missing | np.fromiter(map(_is_missing, values), bool, len(values))
        if all(isinstance(each, int | float | np.number | np.bool_) for each in values[~missing]):
            values = np.array(np.where(missing, 0, values).tolist())
    if values.dtype.kind == "f":
        missing = missing | np.isnan(values)
    return values, missing


def _is_missing(observation: Any) -> bool:
    if observation is np.ma.masked:
        return True
    if not isinstance(observation, Hashable):
        raise InvalidInput(f"an observation must be hashable, not {brief(observation)}")
    try:
        return observation is None or bool(observation != observation)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself
        return True
