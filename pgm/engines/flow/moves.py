"""Moves that take one cut, each starting from the flow that the same move left last time.

Only the surroundings of variables that have changed since then are set up and searched again
(Alahari, Kohli and Torr, 2008), so the late rounds of a descent cost little.

Where an edge is not submodular, its energy for both ends moving is lowered until it is. A variable
that stays even so also stays in a best move. If no lowered edge has both ends moving, the cut is a
best move itself; otherwise `fuse` chooses among the variables that would move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Bools, Floats, Ints
from pgm.compiled.pairwise import Pairwise
from pgm.engines.flow.arcs import across, first_arc, lay_out_apart
from pgm.engines.flow.fusion import fuse
from pgm.engines.flow.maximum import Flow, Graph
from pgm.engines.flow.offers import NOISE, Corners, Offer, corners, own_gain, price
from pgm.engines.flow.singles import Singles
from pgm.engines.flow.terms import capacities
from pgm.jit import helper, kernel
from pgm.jit.views import at, wide

MOST_REMEMBERED = 1 << 29  # bytes of flows; a constant, so that free memory cannot change a result
UNKNOWN = np.int32(-1)  # in place of a position


class Move(NamedTuple):
    """A rule for the position that each variable is offered."""

    kind: Literal["expand", "jump", "swap"]
    a: int
    b: int = 0

    def targets(self, positions: int) -> Ints:
        """The offer at each position: always a; its own plus a; or b at a, and a at b."""
        targets = np.arange(positions, dtype=np.int32)
        if self.kind == "expand":
            targets[:] = self.a
        elif self.kind == "jump":
            targets += self.a
        else:
            targets[[self.a, self.b]] = self.b, self.a
        return targets


@dataclass
class _Leftover:
    """The graph as a move left it, the state that it stands for, and whether the move failed."""

    residual: Floats
    excess: Floats
    state: Ints
    failed: bool = False


class Mover:
    """Holds a `state`, changes it only by moves that lower its energy, and lists their `gains`."""

    def __init__(self, view: Pairwise, singles: Singles, start: Ints) -> None:
        layout, end_of = lay_out_apart(len(start), view.edges.first, view.edges.second)
        self.state = start.astype(np.int32)
        self.gains: list[float] = []
        self._offer = Offer(singles, view.edges, layout.arcs, end_of, self.state, self.state.copy())
        self._most = singles.most
        self._hard = bool(view.edges.tables.max(initial=0) == np.inf)
        self._flow = flow = Flow(layout)
        self._stale, self._traffic = np.empty(len(start), bool), np.empty(len(start))
        self._scratch = _Leftover(flow.graph.residual, flow.graph.excess, self.state.copy())
        self._leftovers: dict[Move, _Leftover] = {}

    def remember(self, moves: Sequence[Move]) -> None:
        """Keep the flows of these moves from now on, or of as many as fit, and of no others."""
        self._leftovers.clear()
        if self._hard:  # an infinite capacity does not show how much flows through it
            return
        arcs, nodes = len(self._scratch.residual), len(self.state)
        size = 8 * arcs + 12 * nodes
        count = min(len(moves), MOST_REMEMBERED // max(size, 1))
        memory.require(count * size, f"keeping the flows of {count:,} moves")
        arrays = np.zeros((count, arcs)), np.zeros((count, nodes)), np.full((count, nodes), UNKNOWN)
        self._leftovers.update(zip(moves, map(_Leftover, *arrays), strict=False))

    def make(self, move: Move, deadline: float) -> bool:
        """Take the best set of a move's offers, and say whether that gained anything."""
        offer, flow, stale = self._offer, self._flow, self._stale
        left = self._leftovers.get(move) or self._blank()
        graph = flow.graph = flow.graph._replace(residual=left.residual, excess=left.excess)
        changed = _make_offers(offer, move.targets(self._most), left.state, stale)
        if not flow.maximize(deadline, partial(_load, graph, offer, stale, self._traffic), changed):
            return False
        takes = flow.source_side
        takers = np.flatnonzero(takes)
        if left.failed and not stale[takers].any():
            return False  # all of these were weighed last time, and nothing near them has changed
        gain, conflicts = price(offer, takers, takes)
        if conflicts:
            takers, gain = fuse(offer, takers, deadline)
        if gain:
            self.state[takers] = offer.offered[takers]
            self.gains.append(gain)
        left.failed = not gain
        return bool(gain)

    def _blank(self) -> _Leftover:
        left = self._scratch
        left.residual[:], left.state[:], left.failed = 0, UNKNOWN, False
        return left


@kernel
def _make_offers(offer: Offer, targets: Ints, earlier: Ints, stale: Bools) -> int:
    """Also mark and count the variables that differ from `earlier`, and their neighbors."""
    current, offered, sizes = offer.current, offer.offered, offer.singles.sizes
    for variable in range(len(current)):
        target = targets[at(current[variable])]
        offered[variable] = target if 0 <= target < sizes[variable] else current[variable]
        stale[variable] = False
    for tail in range(len(current)):
        if earlier[tail] != current[tail]:
            stale[tail] = True
            if earlier[tail] != UNKNOWN:  # or else all are marked anyway
                for arc in range(first_arc(offer.arcs, tail), first_arc(offer.arcs, tail + 1)):
                    if offer.end_of[at(arc)] >= 0:
                        stale[at(across(offer.arcs, tail, arc)[0])] = True
            earlier[tail] = current[tail]
    count = 0
    for variable in range(len(stale)):
        count += stale[variable]
    return count


@kernel
def _load(graph: Graph, offer: Offer, stale: Bools, traffic: Floats, low: int, high: int) -> None:
    """Set the excesses and arcs of the stale nodes in a strip.

    An edge between two stale nodes is set from the lower one. If they lie in different strips, each
    sets its own half, and the flow between them starts afresh.
    """
    excess, residual = graph.excess, graph.residual
    for node in range(low, high):
        if stale[at(node)]:
            excess[at(node)], traffic[at(node)] = own_gain(offer, node)
    for tail in range(low, high):
        if not stale[at(tail)]:
            continue
        left, size = excess[at(tail)], traffic[at(tail)]
        for arc in range(first_arc(graph.arcs, tail), first_arc(graph.arcs, tail + 1)):
            end, (head, reverse) = wide(offer.end_of[at(arc)]), across(graph.arcs, tail, arc)
            if end < 0 or (stale[at(head)] and low <= head < tail):
                continue
            shared = stale[at(head)] and not low <= head < high
            imbalance = 0.0 if shared else residual[at(arc)] - residual[at(reverse)]
            energies = corners(offer, end, tail, head)
            tail_cost, head_cost, forward, backward = _split(energies, imbalance)
            left, size, residual[at(arc)] = left - tail_cost, size + abs(tail_cost), forward
            if not shared:
                residual[at(reverse)] = backward
                if stale[at(head)]:
                    excess[at(head)] -= head_cost
                    traffic[at(head)] += abs(head_cost)
        # What rounding leaves of a zero would need a path of its own.
        excess[at(tail)] = 0 if abs(left) < NOISE * size else left


@helper
def _split(energies: Corners, imbalance: float) -> Corners:
    """An edge as a cost to its tail, a cost to its head, and what its two arcs can still carry.

    The flow through it leaves the arcs as near to their old imbalance as it can.
    """
    neither, head_only, tail_only, both = energies
    cost, forward, backward = capacities(neither, head_only, tail_only, both)
    if not forward + backward > NOISE * (abs(neither) + abs(both)):
        return tail_only - neither, head_only - neither, 0.0, 0.0
    sent = (forward - backward - imbalance) / 2 if forward + backward < np.inf else 0.0
    sent = min(max(sent, -backward), forward)
    return cost + sent, cost - sent, forward - sent, backward + sent
