"""Sum-product with a row of weights for each message, which spares an exp and a log for each state.

It suits models whose edges are mild enough that no product of messages can underflow.
"""

from typing import Any, NamedTuple

import numpy as np

from pgm.arrays import Floats
from pgm.compiled.edges import TABLE
from pgm.engines.messages import lanes
from pgm.engines.messages.lanes import LANES, counting, if_below, load, spread, store
from pgm.engines.messages.layout import EARLIER, END, Graph, Layout, slots_of, zeros
from pgm.engines.messages.odds import DECISIVE, STRONGEST
from pgm.engines.messages.propagation import Mail, fetch_ahead, onward
from pgm.engines.messages.rows import least_of
from pgm.engines.messages.smooth import decay, energy_of
from pgm.engines.messages.sums import Weights, weighed_along
from pgm.engines.messages.sweeper import Desk, visit
from pgm.jit import helper, implements, kernel
from pgm.network.formula import SQUARED


class PassWeights(NamedTuple):
    """Like `Propagate`. Until `to_energies`, the mail holds weights of at most 1."""

    mail: Mail
    weights: Weights
    priors: Floats  # like the graph's `unary`
    moves: Floats
    damping: float = 0.0
    descending: bool = False


def passing_weights(layout: Layout, mail: Mail, weights: Weights) -> PassWeights | None:
    """The rule, if the model suits it. It takes over the mail, which must be new."""
    graph = layout.graph
    if len(layout.cliques.offsets) or graph.tables.max(initial=0) == np.inf:
        return None
    widest = layout.sizes.max(initial=1) ** np.where(graph.kinds == SQUARED, 2.0, 1.0)
    spans = np.diff(weights.extremes)[:, 0]
    spans = np.where(graph.kinds == TABLE, spans, np.minimum(graph.caps, widest))
    strengths = np.abs(graph.scales) * spans.take(graph.terms)
    if np.bincount(layout.member_nodes.take(layout.members), strengths, 1).max() > STRONGEST:
        return None
    priors = zeros(len(graph.unary), "the weights of the variables' states")
    _weigh_states(graph, priors)
    mail.messages.fill(1.0)
    return PassWeights(mail, weights, priors, np.zeros(len(layout)))


@kernel
def _weigh_states(graph: Graph, priors: Floats) -> None:
    for node, size in enumerate(graph.sizes):
        low = least_of(graph.unary[graph.cells[node] :], size)
        for at in range(graph.cells[node], graph.cells[node + 1], LANES):
            excess = load(graph.unary, at) - low
            store(priors, at, if_below(excess, DECISIVE, decay(excess), 0.0))


@kernel
def to_energies(messages: Floats) -> None:
    for at in range(0, len(messages), LANES):
        store(messages, at, energy_of(load(messages, at)))


@implements(visit, PassWeights)
def _pass_weights(rule: PassWeights, desk: Desk, node: int, backward: bool) -> None:
    mail, graph = rule.mail, rule.mail.graph
    size, moves = graph.sizes[node], spread(rule.moves[node] if backward else 0.0)
    fetch_ahead(mail, node, backward)
    for at in range(0, size, LANES):
        belief = load(rule.priors, graph.cells[node] + at)
        for heard in slots_of(graph.slots, node, EARLIER, END):
            belief = belief * load(mail.messages, mail.boxes[np.uint64(heard)] + at)
        store(desk.belief, at, belief)
    for signed in onward(graph.slots, node, backward, rule.descending):
        slot: Any = np.uint64(signed)  # spares each index a test for being negative
        total = spread(0.0)
        for at in range(0, size, LANES):
            cavity = load(desk.belief, at) / load(mail.messages, mail.boxes[slot] + at)
            store(desk.weights, at, cavity)
            total = total + cavity
        weighed_along(rule.weights, graph, slot, size, lanes.total(total), desk)
        box = mail.boxes[np.uint64(mail.twins[slot])]
        moves = _deliver(rule, desk.fresh, box, graph.sizes[np.uint64(graph.peers[slot])], moves)
    rule.moves[node] = lanes.greatest(moves)


@helper
def _deliver(
    rule: PassWeights, fresh: Floats, box: int, size: int, moves: lanes.Lanes
) -> lanes.Lanes:
    """Blend a fresh message into a box, and raise `moves` to its relative changes."""
    highest = spread(0.0)
    for at in range(0, size, LANES):
        highest = lanes.greater(if_below(counting(at), size, load(fresh, at), 0.0), highest)
    unit = 1 / lanes.greatest(highest)
    for at in range(0, size, LANES):
        old = load(rule.mail.messages, box + at)
        new = if_below(counting(at), size, load(fresh, at) * unit, 1.0)
        ratio = old / new
        moves = lanes.greater(lanes.greater(ratio - 1.0, 1.0 - ratio), moves)
        if rule.damping:
            new = new * decay(rule.damping * energy_of(ratio))
        store(rule.mail.messages, box + at, new)
    return moves
