"""Maximum flow by two search trees that are repaired, not regrown (Boykov and Kolmogorov, 2004).

The graph holds only what is left of each capacity. To solve a related problem, add the change to
what is left and solve again: the flow so far is kept (Kohli and Torr, 2005).

A large graph is first solved in strips of consecutive nodes, side by side, and the trees then grow
across the seams (Liu and Sun, 2010). The strips depend on the graph alone, so the threads cannot
change a bit of the result.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Bools, Floats, Ints
from pgm.engines.flow.arcs import Arcs, Layout, across, first_arc
from pgm.errors import Infeasible
from pgm.jit import atomics, helper, kernel
from pgm.jit.threads import run_alone, run_together, stop_flag, thread_count
from pgm.jit.views import at, wide

SINK, FREE, SOURCE = -1, 0, 1
ROOT, ORPHAN = -1, -2  # in place of an arc to a parent
STOPPED, UNBOUNDED = -1, -2  # in place of a clock
FAR = 1 << 30
HUB = 64  # arcs
FEWEST_IN_STRIP, MOST_STRIPS = 8_000, 4
NANOSECONDS_PER_ARC = 1000  # of an unlucky flow, which must still heed Ctrl-C


class Graph(NamedTuple):
    """Capacities, and the trees that grow from the source and from the sink."""

    arcs: Arcs
    residual: Floats  # what each arc can still carry
    excess: Floats  # what the source can still send to each node; if negative, the node to the sink
    tree: Ints
    parent: Ints  # the arc from each node toward its root
    depth: Ints  # arcs to the root, when last counted; for an orphan, the parent that it lost
    counted: Ints  # the clock at that time
    active: Bools
    waiting: Ints  # a ring of the active nodes
    orphans: Ints  # a ring of the nodes that have lost their parent


class Flow:
    """A graph whose capacities, real or infinite, start at zero."""

    def __init__(self, layout: Layout) -> None:
        nodes, arcs = layout.nodes, int(first_arc(layout.arcs, layout.nodes))
        memory.require(8 * arcs + 34 * nodes, f"a flow through {arcs:,} arcs")
        self.layout = layout
        per_node = [np.zeros(nodes, dtype) for dtype in "dbiiq?"]
        rings = [np.empty(2 * nodes, np.int32) for _ in range(2)]
        self.graph = Graph(layout.arcs, np.zeros(arcs), *per_node, *rings)
        count = min(nodes // max(FEWEST_IN_STRIP, 8 * layout.reach), MOST_STRIPS) // 2 * 2 or 1
        self._seams = [nodes * number // count for number in range(count + 1)]

    @property
    def source_side(self) -> Bools:
        """After `maximize`, the smallest set of nodes on the source's side of a minimum cut."""
        return np.asarray(self.graph.tree == SOURCE)

    def maximize(
        self,
        deadline: float = math.inf,
        load: Callable[[int, int], object] | None = None,
        changed: float = math.inf,
    ) -> bool:
        """Push all that can still be pushed, and say whether that was done by the deadline.

        Args:
            deadline: When to give up.
            load: Called on the thread that is about to solve the nodes from `low` to `high`, to
                set their excesses and their own arcs.
            changed: How many nodes differ from a flow that was maximal. A few need no threads.
        """
        graph, stop, nodes = self.graph, stop_flag(), self.layout.nodes

        def solve(low: int, high: int) -> int:
            if load is not None:
                load(low, high)
            _plant(graph, low, high)
            return _search(graph, low, high, 0, stop)

        if changed < FEWEST_IN_STRIP or len(self._seams) == 2:
            cost = NANOSECONDS_PER_ARC * len(graph.residual) * min(changed / max(nodes, 1), 1)
            clock = run_alone(solve, (0, nodes), stop, cost, deadline)
        else:
            clock = self._in_strips(solve, stop, deadline)
        if clock == UNBOUNDED:
            raise Infeasible("no allowed state exists: every cut has infinite capacity")
        return clock != STOPPED

    def _in_strips(self, solve: Callable[[int, int], int], stop: Ints, deadline: float) -> int:
        """Solve the strips on all cores, in no fixed order, and then search across the seams."""
        strips = iter(list(itertools.pairwise(self._seams)))
        threads = min(thread_count(), len(self._seams) - 1)
        jobs = [lambda: list(itertools.starmap(solve, strips))] * threads
        clocks = list(itertools.chain(*run_together(jobs, stop, deadline)))
        if min(clocks) < 0:
            return min(clocks)
        for seam in self._seams[1:-1]:
            self.graph.active[seam - self.layout.reach : seam + self.layout.reach] = True
        whole = partial(_search, self.graph, 0, self.layout.nodes, max(clocks), stop)
        return run_together([whole], stop, deadline)[0]


@kernel
def _plant(graph: Graph, low: int, high: int) -> None:
    """Push along all paths of one arc, then make a root of each node that has an excess left.

    Only the source's roots start to grow. That finds every path, and if there is little to push,
    most of the graph is never visited.
    """
    arcs, residual, excess = graph.arcs, graph.residual, graph.excess
    for node in range(low, high):
        left = excess[at(node)]
        if left > 0:
            for arc in range(first_arc(arcs, node), first_arc(arcs, node + 1)):
                head, reverse = across(arcs, node, arc)
                if low <= head < high:
                    amount = min(left, residual[at(arc)], -excess[at(head)])
                    if 0 < amount < np.inf:
                        _push(graph, arc, reverse, amount)
                        excess[at(head)] += amount
                        left -= amount
            excess[at(node)] = left
    for node in range(low, high):
        graph.tree[at(node)] = int(excess[at(node)] > 0) - int(excess[at(node)] < 0)
        graph.active[at(node)] = excess[at(node)] > 0
    graph.parent[low:high] = ROOT
    graph.depth[low:high] = 0
    graph.counted[low:high] = 0


class _Strip(NamedTuple):
    """The nodes that one search may touch. Its rings run from 2 `low` to `low` + `high`."""

    low: int
    high: int


@kernel
def _search(graph: Graph, low: int, high: int, clock: int, stop: Ints) -> int:
    """Grow the trees from the active nodes, and augment wherever they meet. Returns the clock."""
    strip, front, back = _Strip(low, high), 2 * low, 2 * low
    for node in range(low, high):
        if graph.active[at(node)]:
            graph.active[at(node)] = False
            back = _activate(graph, strip, node, back)
    while front != back:
        node = wide(graph.waiting[at(front)])
        front = _after(strip, front)
        graph.active[at(node)] = False
        bridge = first_arc(graph.arcs, node)  # going on from the last one keeps a hub linear
        while graph.tree[at(node)] != FREE:
            bridge, back = _grow(graph, strip, node, bridge, back)
            if bridge < 0:
                break
            if atomics.load(stop, 0):
                return STOPPED
            orphans_end = _augment(graph, strip, node, bridge)
            if orphans_end == UNBOUNDED:
                return UNBOUNDED
            clock += 1
            back = _adopt(graph, strip, orphans_end, clock, back)
    return clock


@helper
def _after(strip: _Strip, place: int) -> int:
    return place + 1 if place < strip.low + strip.high else 2 * strip.low


@helper
def _activate(graph: Graph, strip: _Strip, node: int, back: int) -> int:
    if graph.active[at(node)]:
        return back
    graph.active[at(node)] = True
    graph.waiting[at(back)] = node
    return _after(strip, back)


@helper
def _orphan(graph: Graph, strip: _Strip, node: int, end: int) -> int:
    graph.depth[at(node)], graph.parent[at(node)] = graph.parent[at(node)], ORPHAN
    graph.orphans[at(end)] = node
    return _after(strip, end)


@helper
def shift(graph: Graph, tail: int, arc: int, amount: float) -> None:
    """Move some excess along an arc. This changes every cut by the same constant."""
    head, reverse = across(graph.arcs, tail, arc)
    _push(graph, arc, reverse, amount)
    graph.excess[at(tail)] -= amount
    graph.excess[at(head)] += amount


@helper
def _push(graph: Graph, arc: int, reverse: int, amount: float) -> None:
    graph.residual[at(arc)] -= amount
    graph.residual[at(reverse)] += amount


@helper
def _along(side: int, outward: int, inward: int) -> tuple[int, int]:
    """Of the arcs away from a root and toward it, the one that flow takes, and the other."""
    return (outward, inward) if side == SOURCE else (inward, outward)


@helper
def _attach(graph: Graph, node: int, arc: int, depth: int, clock: int) -> None:
    graph.parent[at(node)], graph.depth[at(node)], graph.counted[at(node)] = arc, depth, clock


@helper
def _grow(graph: Graph, strip: _Strip, node: int, first: int, back: int) -> tuple[int, int]:
    """Take in a node's free neighbors, up to an arc that reaches the other tree, or else -1."""
    side, depth, counted = graph.tree[at(node)], graph.depth[at(node)], graph.counted[at(node)]
    for arc in range(first, first_arc(graph.arcs, node + 1)):
        head, reverse = across(graph.arcs, node, arc)
        if not strip.low <= head < strip.high:
            continue
        other = graph.tree[at(head)]
        if other == side and not (
            graph.depth[at(head)] > depth + 1 and graph.counted[at(head)] <= counted
        ):
            continue  # no shortcut
        if graph.residual[at(_along(side, arc, reverse)[0])] > 0:
            if other == -side:
                return arc, back
            _attach(graph, head, reverse, depth + 1, counted)
            if other == FREE:
                graph.tree[at(head)] = side
                back = _activate(graph, strip, head, back)
    return -1, back


@helper
def _augment(graph: Graph, strip: _Strip, near: int, bridge: int) -> int:
    """Saturate the path through the bridge. Returns where the orphans that this makes end."""
    far, reverse = across(graph.arcs, near, bridge)
    bridge, reverse = _along(graph.tree[at(near)], bridge, reverse)
    source_end, sink_end = _along(graph.tree[at(near)], near, far)
    amount = min(
        graph.residual[at(bridge)],
        _bottleneck(graph, source_end, SOURCE),
        _bottleneck(graph, sink_end, SINK),
    )
    if amount == np.inf:
        return UNBOUNDED
    _push(graph, bridge, reverse, amount)
    end = _send(graph, strip, source_end, SOURCE, amount, 2 * strip.low)
    return _send(graph, strip, sink_end, SINK, amount, end)


@helper
def _bottleneck(graph: Graph, node: int, side: int) -> float:
    least = np.inf
    while graph.parent[at(node)] != ROOT:
        inward = wide(graph.parent[at(node)])
        node, outward = across(graph.arcs, node, inward)
        least = min(least, graph.residual[at(_along(side, outward, inward)[0])])
    return min(least, side * graph.excess[at(node)])


@helper
def _send(graph: Graph, strip: _Strip, node: int, side: int, amount: float, end: int) -> int:
    while graph.parent[at(node)] != ROOT:
        inward = wide(graph.parent[at(node)])
        parent, outward = across(graph.arcs, node, inward)
        arc, reverse = _along(side, outward, inward)
        _push(graph, arc, reverse, amount)
        if graph.residual[at(arc)] == 0:
            end = _orphan(graph, strip, node, end)
        node = parent
    graph.excess[at(node)] -= side * amount
    return _orphan(graph, strip, node, end) if graph.excess[at(node)] == 0 else end


@helper
def _adopt(graph: Graph, strip: _Strip, end: int, clock: int, back: int) -> int:
    """Give each orphan the parent nearest to a root, or set it free."""
    place = 2 * strip.low
    while place != end:
        node = wide(graph.orphans[at(place)])
        place = _after(strip, place)
        side, best, least = graph.tree[at(node)], -1, FAR
        first, last = first_arc(graph.arcs, node), first_arc(graph.arcs, node + 1)
        # A hub looks on from its last parent, since the arcs before that are used up.
        turn = max(graph.depth[at(node)] - first, 0) if last - first > HUB else 0
        for onward in range(first + turn, last + turn):
            arc = onward if onward < last else onward - (last - first)
            head, reverse = across(graph.arcs, node, arc)
            if (
                strip.low <= head < strip.high
                and graph.tree[at(head)] == side
                and graph.residual[at(_along(side, reverse, arc)[0])] > 0
            ):
                depth = _depth(graph, head, clock)
                if depth < least:
                    best, least = arc, depth
                    if depth == 0 or last - first > HUB:
                        break
        if best >= 0:
            _attach(graph, node, best, least + 1, clock)
            continue
        graph.tree[at(node)] = FREE
        for arc in range(first, last):
            head, reverse = across(graph.arcs, node, arc)
            if strip.low <= head < strip.high and graph.tree[at(head)] == side:
                if graph.residual[at(_along(side, reverse, arc)[0])] > 0:
                    back = _activate(graph, strip, head, back)
                if graph.parent[at(head)] == reverse:
                    end = _orphan(graph, strip, head, end)
    return back


@helper
def _depth(graph: Graph, start: int, clock: int) -> int:
    """The arcs from a node to its root, or `FAR` if an orphan is in the way."""
    node, steps = start, 0
    while graph.counted[at(node)] != clock:
        arc = wide(graph.parent[at(node)])
        if arc == ORPHAN:
            return FAR
        if arc == ROOT:
            graph.counted[at(node)] = clock
            break
        node, steps = across(graph.arcs, node, arc)[0], steps + 1
    depth, node = steps + wide(graph.depth[at(node)]), start
    for step in range(steps):
        graph.depth[at(node)], graph.counted[at(node)] = depth - step, clock
        node = across(graph.arcs, node, wide(graph.parent[at(node)]))[0]
    return depth
