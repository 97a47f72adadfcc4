"""Which nodes a flow graph joins: constant offsets on a lattice, or listed neighbors.

Each node's arcs are numbered consecutively, and every arc has a reverse.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pgm import memory
from pgm.arrays import Ints
from pgm.compiled.grouping import group_by
from pgm.errors import TooLarge
from pgm.jit import generic, implements, kernel
from pgm.jit.views import at, wide
from pgm.network.scopes import Scopes, Stencil

MOST_ARCS = (1 << 31) - 1


class Offsets(NamedTuple):
    """Each node has an arc for each step. Steps come in opposite pairs.

    An arc that would leave the lattice lands on some other number, and never gets a capacity.
    """

    steps: Ints


class Listed(NamedTuple):
    """Node v has the arcs `starts[v]` to `starts[v + 1]`."""

    starts: Ints
    heads: Ints
    reverses: Ints


Arcs: TypeAlias = Offsets | Listed


@generic
def first_arc(arcs: Arcs, node: int) -> int:
    """Where a node's arcs begin, and those of the node before it end."""
    raise NotImplementedError


@generic
def across(arcs: Arcs, node: int, arc: int) -> tuple[int, int]:
    """The node that one of this node's arcs leads to, and the arc that leads back."""
    raise NotImplementedError


@implements(first_arc, Offsets)
def _first_offset(arcs: Offsets, node: int) -> int:
    return node * len(arcs.steps)


@implements(across, Offsets)
def _across_offset(arcs: Offsets, node: int, arc: int) -> tuple[int, int]:
    direction = arc - node * len(arcs.steps)
    head = node + arcs.steps[at(direction)]
    return head, head * len(arcs.steps) + (direction ^ 1)


@implements(first_arc, Listed)
def _first_listed(arcs: Listed, node: int) -> int:
    return wide(arcs.starts[at(node)])


@implements(across, Listed)
def _across_listed(arcs: Listed, node: int, arc: int) -> tuple[int, int]:
    return wide(arcs.heads[at(arc)]), wide(arcs.reverses[at(arc)])


class Batch(NamedTuple):
    """Edge e is the arc `arcs[e]`, out of the node `tails[e]`. Repeated edges share their arcs."""

    tails: Ints
    arcs: Ints


class Layout(NamedTuple):
    """The arcs of a graph, and the `Batch` for each batch that it was built from."""

    nodes: int
    arcs: Arcs
    reach: int  # no arc joins nodes whose numbers are further apart
    batches: list[Batch]


def lay_out(nodes: int, batches: Sequence[Scopes]) -> Layout:
    """The graph with an edge for each of these pairs."""
    stencils = [each for each in batches if isinstance(each, Stencil) and _is_plain(each)]
    if stencils and len(stencils) == len(batches):
        return _on_lattice(nodes, stencils)
    _require(2 * sum(map(len, batches)), 32)
    return _listed(nodes, [each.rows for each in batches])


def lay_out_apart(nodes: int, first: Ints, second: Ints) -> tuple[Layout, Ints]:
    """A graph in which no two edges share their arcs, and the end of an edge that each arc leaves.

    End 2e is `first[e]` and end 2e + 1 is `second[e]`. An arc that belongs to no edge has −1.
    """
    _require(2 * len(first), 48)
    ends = np.stack([first, second], axis=1).reshape(-1)
    gaps = second - first
    (strides,) = np.bincount(np.abs(gaps), minlength=1).nonzero()
    reach = int(strides.max(initial=0))
    if 0 < nodes * len(strides) <= 1.5 * len(gaps):  # nearly a lattice, if no edge repeats
        steps = np.outer(strides, [1, -1]).reshape(-1)
        _require(nodes * len(steps), 4)
        direction_of = np.empty(2 * reach + 1, np.int32)
        direction_of[steps] = range(len(steps))
        end_of = np.full(nodes * len(steps), -1, np.int32)
        for side, (tails, step) in enumerate([(first, gaps), (second, -gaps)]):
            end_of[tails * len(steps) + direction_of[step]] = np.arange(side, len(ends), 2)
        if np.count_nonzero(end_of >= 0) == len(ends):
            return Layout(nodes, Offsets(steps), reach, []), end_of
    end_of, starts = (each.astype(np.int32) for each in group_by(ends, nodes))
    arc_of = np.empty_like(end_of)
    arc_of[end_of] = np.arange(len(ends))
    return Layout(nodes, Listed(starts, ends[end_of ^ 1], arc_of[end_of ^ 1]), reach, []), end_of


def _is_plain(stencil: Stencil) -> bool:
    return stencil.lattice.mask is None and not any(stencil.periodic)


def _require(arcs: int, bytes_each: int) -> None:
    if arcs > MOST_ARCS:
        raise TooLarge(f"a cut can have at most {MOST_ARCS:,} arcs, not {arcs:,}")
    memory.require(arcs * bytes_each, f"a graph of {arcs:,} arcs")


def _on_lattice(nodes: int, stencils: Sequence[Stencil]) -> Layout:
    shape = stencils[0].lattice.shape
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    offsets = list(dict.fromkeys(each.offset for each in stencils))
    steps = np.outer(np.dot(offsets, strides), [1, -1]).reshape(-1)
    _require(nodes * len(steps), 4)
    numbers = np.arange(nodes, dtype=np.int32).reshape(shape)
    batches = []
    for each in stencils:
        tails = each.at_sources(numbers)
        arcs = tails * len(steps)
        arcs += 2 * offsets.index(each.offset)
        batches.append(Batch(np.ascontiguousarray(tails), arcs))
    return Layout(nodes, Offsets(steps), int(steps.max()), batches)


def _listed(nodes: int, batches: Sequence[Ints]) -> Layout:
    ends = np.concatenate([np.empty((0, 2), np.int32), *batches], dtype=np.int32).reshape(-1)
    arcs = Listed(*(np.empty(size, np.int32) for size in (nodes + 1, len(ends), len(ends))))
    arc_of = np.empty_like(ends)
    reach = _number_arcs(ends, *group_by(ends, nodes), np.full(nodes, -1, np.int32), arcs, arc_of)
    cuts = np.cumsum([len(each) for each in batches], dtype=int)
    tails, numbers = (np.split(each[::2].copy(), cuts)[:-1] for each in (ends, arc_of))
    return Layout(nodes, arcs, reach, list(map(Batch, tails, numbers)))


@kernel
def _number_arcs(
    ends: Ints, order: Ints, starts: Ints, latest_arc_to: Ints, arcs: Listed, arc_of: Ints
) -> int:
    """Give an arc to each end of each edge, where `ends[i ^ 1]` is opposite `ends[i]`."""
    count = reach = 0
    for node in range(len(latest_arc_to)):
        arcs.starts[node] = count
        for end in order[starts[node] : starts[node + 1]]:
            head = ends[end ^ 1]
            if latest_arc_to[head] < arcs.starts[node]:
                latest_arc_to[head], arcs.heads[count] = count, head
                count += 1
            arc_of[end] = latest_arc_to[head]
            reach = max(reach, head - node)
    arcs.starts[-1] = count
    for end in range(len(ends)):
        arcs.reverses[arc_of[end]] = arc_of[end ^ 1]
    return reach
