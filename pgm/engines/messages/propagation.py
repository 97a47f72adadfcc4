"""Belief propagation for any model, with a row of energies for each message."""

import math
from typing import Any, NamedTuple

import numpy as np

from pgm.arrays import Floats, Ints
from pgm.engines.messages import lanes, larger
from pgm.engines.messages.lanes import LANES, counting, if_below, lesser, load, spread, store
from pgm.engines.messages.layout import (
    EARLIER,
    END,
    HANGING,
    LARGER,
    LATER,
    Cliques,
    Graph,
    Layout,
    slots_of,
    zeros,
)
from pgm.engines.messages.minima import least_along
from pgm.engines.messages.rows import exclude, gather, least_of
from pgm.engines.messages.smooth import soft_least, weigh
from pgm.engines.messages.sums import Weights, summed_along, summed_over
from pgm.engines.messages.sweeper import Desk, visit
from pgm.jit import generic, helper, implements
from pgm.jit.hints import prefetch

AHEAD = 3  # nodes


class Mail(NamedTuple):
    """Each slot's box holds what its clique last told its node."""

    graph: Graph
    cliques: Cliques
    twins: Ints
    boxes: Ints
    messages: Floats
    member_boxes: Ints
    cavities: Floats  # what each member last told its larger clique
    odds: Floats  # the weights of `cavities`
    limit: float  # no message on a tree passes this, but on loops of constraints one could overflow


def new_mail(layout: Layout) -> Mail:
    view, members = layout.view, int(layout.member_boxes[-1])
    messages = zeros(int(layout.boxes[-1]), "the messages")
    told = zeros(members, "the messages"), zeros(members, "the messages") + 1
    limit = 1 + 2 * view.magnitude + len(layout) * math.log(layout.sizes.max(initial=1))
    shared = layout.graph, layout.cliques, layout.twins, layout.boxes
    return Mail(*shared, messages, layout.member_boxes, *told, limit)


class Least(NamedTuple):
    """Max-product, where `Weights` stands for sum-product."""

    unused: bool = True  # Numba tells tuples apart only if they have a field


@generic
def _along(algebra: Any, mail: Mail, slot: int, size: int, low: float, desk: Desk) -> Any:
    """Write what an edge makes of `desk.cavity` to `desk.fresh`, less the value returned."""


@generic
def _over(algebra: Any, mail: Mail, slot: int, desk: Desk) -> Any:
    """The same for what a larger clique tells a slot's node."""


@implements(_along, Least)
def _least_along(algebra: Least, mail: Mail, slot: int, size: int, low: float, desk: Desk) -> float:
    return least_along(mail.graph, slot, size, low, desk, desk.fresh)


@implements(_along, Weights)
def _sum_along(algebra: Weights, mail: Mail, slot: int, size: int, low: float, desk: Desk) -> float:
    old = mail.messages[mail.boxes[mail.twins[slot]] :]
    return summed_along(algebra, mail.graph, slot, size, low, desk, old)


@implements(_over, Least)
def _least_over(algebra: Least, mail: Mail, slot: int, desk: Desk) -> float:
    member = mail.graph.peers[slot]
    larger.least(mail.cliques, member, mail.member_boxes, mail.cavities, desk, desk.fresh)
    return 0.0


@implements(_over, Weights)
def _sum_over(algebra: Weights, mail: Mail, slot: int, desk: Desk) -> float:
    member, old = mail.graph.peers[slot], mail.messages[mail.boxes[slot] :]
    told = mail.member_boxes, mail.cavities, mail.odds
    return summed_over(algebra, mail.cliques, member, told[0], told[1], told[2], desk, old)


class Propagate(NamedTuple):
    """A node hears from its larger cliques, and tells them and the nodes that are yet to come."""

    mail: Mail
    algebra: Least | Weights
    moves: Floats  # for each node, the most that an undamped message changed in the last iteration
    damping: float = 0.0
    descending: bool = False  # whether to send into the hanging trees instead


@helper
def onward(slots: Ints, node: int, backward: bool, descending: bool) -> range:
    """The edges along which a node sends."""
    kind = HANGING if descending else EARLIER if backward else LATER
    return slots_of(slots, node, kind, kind + 1)


@helper
def fetch_ahead(mail: Mail, node: int, backward: bool) -> None:
    """Ask for the start of each box that a visit will soon need. Waiting for them costs most."""
    soon, slots = node - AHEAD if backward else node + AHEAD, mail.graph.slots
    if 0 <= soon < len(mail.graph.sizes):
        for slot in slots_of(slots, soon, EARLIER, END):
            _fetch_box(mail, slot)
        for slot in onward(slots, soon, backward, False):
            _fetch_box(mail, mail.twins[np.uint64(slot)])


@helper
def _fetch_box(mail: Mail, slot: int) -> None:
    prefetch(mail.messages, mail.boxes[np.uint64(slot)])
    prefetch(mail.messages, mail.boxes[np.uint64(slot)] + LANES)


@implements(visit, Propagate)
def _propagate(rule: Propagate, desk: Desk, node: int, backward: bool) -> None:
    mail, graph = rule.mail, rule.mail.graph
    size, moves = graph.sizes[node], spread(rule.moves[node] if backward else 0.0)
    fetch_ahead(mail, node, backward)
    for slot in slots_of(graph.slots, node, LARGER, END):
        _over(rule.algebra, mail, slot, desk)
        moves = _deliver(rule, desk.fresh, slot, size, moves)
    gather(graph, node, mail.boxes, mail.messages, desk.belief)
    for slot in onward(graph.slots, node, backward, rule.descending):
        low = exclude(desk.belief, 1.0, mail.messages[mail.boxes[slot] :], size, desk.cavity)
        _along(rule.algebra, mail, slot, size, low, desk)
        moves = _deliver(rule, desk.fresh, mail.twins[slot], graph.sizes[graph.peers[slot]], moves)
    _tell_larger(mail, node, desk.belief)
    rule.moves[node] = lanes.greatest(moves)


@helper
def _deliver(rule: Propagate, fresh: Floats, slot: int, size: int, moves: Any) -> Any:
    """Blend a fresh message into a slot's box, and raise `moves` to its relative changes."""
    box, low = rule.mail.messages[rule.mail.boxes[slot] :], least_of(fresh, size)
    for at in range(0, size, LANES):
        old, new = load(box, at), if_below(counting(at), size, load(fresh, at) - low, 0.0)
        change = lanes.greater(new - old, old - new) / (1.0 + old)
        moves = lanes.greater(change, moves)
        blend = lesser(new + rule.damping * (old - new), rule.mail.limit)
        store(box, at, if_below(new + old, np.inf, blend, np.inf))
    return moves


@helper
def _tell_larger(mail: Mail, node: int, belief: Floats) -> float:
    """Write a node's cavities, each lowered to 0. Return by how much, in all."""
    size, lowered = mail.graph.sizes[node], 0.0
    for slot in slots_of(mail.graph.slots, node, LARGER, END):
        box = mail.member_boxes[mail.graph.peers[slot]]
        cavity = mail.cavities[box:]
        low = exclude(belief, 1.0, mail.messages[mail.boxes[slot] :], size, cavity)
        for at in range(0, size, LANES):
            store(cavity, at, lesser(load(cavity, at) - low, np.inf))
        weigh(cavity, 0.0, size, mail.odds[box:])
        lowered += low
    return lowered


class Believe(NamedTuple):
    """Write each node's belief as −ln p and as p, and its part of the Bethe free energy."""

    mail: Mail
    beliefs: Floats
    probabilities: Floats
    free_energies: Floats


@implements(visit, Believe)
def _believe(rule: Believe, desk: Desk, node: int, backward: bool) -> None:
    mail, graph = rule.mail, rule.mail.graph
    size, belief = graph.sizes[node], rule.beliefs[graph.cells[node] :]
    gather(graph, node, mail.boxes, mail.messages, belief)
    low = least_of(belief, size)
    total = weigh(belief, low, size, desk.weights)
    for at in range(0, size, LANES):
        store(belief, at, load(belief, at) - low + math.log(total))
        store(rule.probabilities, graph.cells[node] + at, load(desk.weights, at) / total)
    rule.free_energies[node] = low - math.log(total) + _tell_larger(mail, node, belief)


class Bethe(NamedTuple):
    """After `Believe`, add each clique's part: −ln Σ ψ Π belief / message."""

    believed: Believe
    weights: Weights


@implements(visit, Bethe)
def _add_cliques(rule: Bethe, desk: Desk, node: int, backward: bool) -> None:
    mail, graph, beliefs = rule.believed.mail, rule.believed.mail.graph, rule.believed.beliefs
    size, belief, total = graph.sizes[node], beliefs[graph.cells[node] :], 0.0
    for slot in slots_of(graph.slots, node, EARLIER, LATER):
        low = exclude(belief, 1.0, mail.messages[mail.boxes[slot] :], size, desk.cavity)
        total += _along(rule.weights, mail, slot, size, low, desk)
        peer, message = graph.peers[slot], mail.messages[mail.boxes[mail.twins[slot]] :]
        exclude(beliefs[graph.cells[peer] :], 1.0, message, graph.sizes[peer], desk.belief)
        total += _meet(desk.fresh, desk.belief, graph.sizes[peer])
    for slot in slots_of(graph.slots, node, LARGER, END):
        member = graph.peers[slot]
        if member == mail.cliques.starts[mail.cliques.owners[member]]:
            total += _over(rule.weights, mail, slot, desk)
            total += _meet(desk.fresh, mail.cavities[mail.member_boxes[member] :], size)
    rule.believed.free_energies[node] += total


@helper
def _meet(fresh: Floats, cavity: Floats, size: int) -> float:
    for at in range(0, size, LANES):
        store(fresh, at, if_below(counting(at), size, load(fresh, at) + load(cavity, at), np.inf))
    return soft_least(fresh, size, fresh)
