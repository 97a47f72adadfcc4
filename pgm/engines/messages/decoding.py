"""Read states off the messages of least energy, and keep the best."""

import contextlib
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgm.arrays import Floats, Ints
from pgm.engines.contract import Minimum, Run
from pgm.engines.feasibility import allowed_state
from pgm.engines.incumbent import Incumbent
from pgm.engines.messages import larger
from pgm.engines.messages.lanes import LANES, load, store
from pgm.engines.messages.layout import (
    EARLIER,
    END,
    LARGER,
    LATER,
    Cliques,
    Graph,
    Layout,
    slots_of,
)
from pgm.engines.messages.rows import add_edge, fill, least_of
from pgm.engines.messages.sweeper import BACKWARD, FORWARD, Desk, Sweeper, visit
from pgm.errors import NotFound
from pgm.jit import implements


class Choose(NamedTuple):
    """Give each node its best state given the earlier nodes' and the later nodes' messages.

    Choosing in turn keeps ties consistent. To `polish`, later nodes count by their states too.
    """

    graph: Graph
    cliques: Cliques
    boxes: Ints
    messages: Floats
    member_boxes: Ints
    cavities: Floats  # what each member tells its larger clique; once it has chosen, its state
    positions: Ints
    polish: bool


@implements(visit, Choose)
def _choose(rule: Choose, desk: Desk, node: int, backward: bool) -> None:
    graph, costs = rule.graph, desk.belief
    size, fixed = graph.sizes[node], LARGER if rule.polish else LATER
    for at in range(0, size, LANES):
        energies = load(graph.unary, graph.cells[node] + at)
        for slot in slots_of(graph.slots, node, fixed, LARGER):
            energies = energies + load(rule.messages, rule.boxes[slot] + at)
        store(costs, at, energies)
    for slot in slots_of(graph.slots, node, EARLIER, fixed):
        add_edge(graph, slot, rule.positions[graph.peers[slot]], size, costs)
    for slot in slots_of(graph.slots, node, LARGER, END):
        member, told = graph.peers[slot], desk.fresh
        larger.least(rule.cliques, member, rule.member_boxes, rule.cavities, desk, told)
        for position in range(size):
            costs[position] += told[position]
    best, low = rule.positions[node], least_of(costs, size)
    if costs[best] > low:
        best = 0
        while costs[best] > low:
            best += 1
    rule.positions[node] = best
    for slot in slots_of(graph.slots, node, LARGER, END):
        told = rule.cavities[rule.member_boxes[graph.peers[slot]] :]
        fill(told, 0, size, np.inf)
        told[best] = 0.0


class Decoder:
    """It has an allowed state from the start, and raises `Infeasible` if there is none.

    Attributes:
        best: The best state so far.
        history: Its energy after each try.
    """

    def __init__(self, layout: Layout, run: Run, start: Ints | None) -> None:
        self._layout, self._model, self._run = layout, layout.view.model, run
        wish = np.zeros(len(layout), np.int32) if start is None else start
        self._latest = allowed_state(self._model, wish, run)
        self.best, self.history = Incumbent(self._model), list[float]()
        self.best.offer(self._latest)
        self._sweeper = Sweeper(layout, 0, len(layout), layout.nanoseconds)

    def decode(self, boxes: Ints, messages: Floats, cavities: Floats | None = None) -> None:
        """Try the state that these messages point to. The first try ignores the deadline."""
        layout, deadline = self._layout, self._run.deadline
        told = np.empty(0) if cavities is None else cavities.copy()
        positions = np.zeros(len(layout), np.int32)
        shared = layout.graph, layout.cliques, boxes, messages, layout.member_boxes
        rule = Choose(*shared, told, positions, polish=False)
        if not self._sweeper.sweep(rule, [FORWARD], deadline if self.history else math.inf):
            return
        if layout.core:
            self._sweeper.sweep(rule._replace(polish=True), [BACKWARD, FORWARD], deadline)
        self._latest = positions.take(layout.nodes)
        self.best.offer(self._latest)
        self.history.append(self.best.energy)

    def repair(self) -> None:
        """If the last state tried was forbidden, try an allowed one near it."""
        if self._run.remaining > 0 and not self._model.allows(self._latest):
            with contextlib.suppress(NotFound):
                self.best.offer(allowed_state(self._model, self._latest, self._run))
                self.history[-1] = self.best.energy

    def minimum(self, lower_bound: float = -math.inf, optimal: bool = False) -> Minimum:
        found = self.best.minimum()
        return replace(found, lower_bound=lower_bound, optimal=optimal, history=self.history)
