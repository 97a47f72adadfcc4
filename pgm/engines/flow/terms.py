"""Energies of two-state variables as capacities (Kolmogorov and Zabih, 2004).

A node on the source's side takes its high state. Its excess is what it gains by that, and an arc
costs its capacity if its tail is high and its head is low.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pgm.arrays import Floats, Ints, frozen
from pgm.compiled.detection import TOLERANCE
from pgm.engines.flow.arcs import Batch, across
from pgm.engines.flow.maximum import Flow, Graph, shift
from pgm.jit import helper, kernel
from pgm.jit.views import at, wide

NONE = -1  # in place of an edge
EITHER = -1  # in place of a state
DISAGREE = np.array([[0.0, 1.0], [1.0, 0.0]])


class Tables(NamedTuple):
    """Edge e has the energies `scale[e] * tables[which[e]]`. One entry may stand for all.

    Unless `pinned` is empty, it holds the state that each node must take, or `EITHER`.
    """

    tables: Floats
    which: Ints
    scale: Floats
    pinned: Ints

    @classmethod
    def of(
        cls, tables: Floats, which: Ints | None, scale: ArrayLike, pinned: ArrayLike = ()
    ) -> "Tables":
        """In the one form that the kernel is compiled for."""
        parts = tables.reshape(-1), 0 if which is None else which, scale, pinned
        return cls(*(frozen(each.view()) for each in map(np.ascontiguousarray, parts, "dqdi")))


def add_pairs(flow: Flow, terms: list[Tables]) -> tuple[int, int] | None:
    """Add the terms of each batch. Returns two nodes whose terms, summed, are not submodular."""
    graph, batches = flow.graph, flow.layout.batches
    doubtful = []
    for batch, tables in zip(batches, terms, strict=True):
        if _add(graph, batch, tables):
            doubtful.append(batch)
    for batch in doubtful:
        if (edge := _settle(graph, batch)) != NONE:
            tail = int(batch.tails[edge])
            return tail, int(across(graph.arcs, tail, int(batch.arcs[edge]))[0])
    return None


@helper
def capacities(
    neither: float, head_only: float, tail_only: float, both: float
) -> tuple[float, float, float]:
    """From the energies when these ends are high: each end's cost, the arc's and its reverse's."""
    half = (both - neither) / 2
    return half, (tail_only - neither) - half, (head_only - neither) - half


@kernel
def _add(graph: Graph, batch: Batch, terms: Tables) -> bool:
    """Returns whether some capacity was not known to be positive."""
    doubtful = False
    for edge in range(len(batch.arcs)):
        tail, arc = wide(batch.tails[edge]), wide(batch.arcs[edge])
        head, reverse = across(graph.arcs, tail, arc)
        table = terms.tables[np.uint64(4 * terms.which[at(min(edge, len(terms.which) - 1))]) :]
        scale = terms.scale[at(min(edge, len(terms.scale) - 1))]
        neither, head_only = scale * table[0], scale * table[1]
        tail_only, both = scale * table[2], scale * table[3]
        if len(terms.pinned) and max(terms.pinned[at(tail)], terms.pinned[at(head)]) != EITHER:
            graph.excess[tail] += head_only - both if terms.pinned[head] else neither - tail_only
            graph.excess[head] += tail_only - both if terms.pinned[tail] else neither - head_only
            continue
        cost, forward, backward = capacities(neither, head_only, tail_only, both)
        if not (forward >= 0 and backward >= 0):
            doubtful = True  # also if `neither` or `both` is forbidden, which ends in NaN
            forward += TOLERANCE * (abs(neither) + abs(both) + abs(min(head_only, tail_only)))
        if cost != 0:
            graph.excess[at(tail)] -= cost
            graph.excess[at(head)] -= cost
        graph.residual[at(arc)] += forward
        graph.residual[at(reverse)] += backward
    return doubtful


@kernel
def _settle(graph: Graph, batch: Batch) -> int:
    """Shift flow until no capacity is negative. Returns the first edge on which that fails."""
    for edge in range(len(batch.arcs)):
        tail, arc = wide(batch.tails[edge]), wide(batch.arcs[edge])
        forward, backward = graph.residual[arc], graph.residual[across(graph.arcs, tail, arc)[1]]
        if not forward + backward >= 0:
            return edge
        shift(graph, tail, arc, min(forward, max(-backward, 0.0)))
    return NONE
