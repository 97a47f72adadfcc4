"""A state of a pairwise model, and another position on offer to each of its variables."""

from typing import NamedTuple, TypeAlias

from pgm.arrays import EPSILON, Bools, Ints
from pgm.compiled.edges import Edges, pair_energy
from pgm.engines.flow.arcs import Arcs, across, first_arc
from pgm.engines.flow.singles import Singles, single_energy
from pgm.jit import helper, kernel
from pgm.jit.views import at, wide

NOISE = 16 * EPSILON  # the share of some energies that rounding may leave of their difference

Corners: TypeAlias = tuple[float, float, float, float]


class Offer(NamedTuple):
    """Each variable may keep its `current` position, or take the `offered` one."""

    singles: Singles
    edges: Edges
    arcs: Arcs
    end_of: Ints  # as `lay_out_apart` returns it
    current: Ints
    offered: Ints


class Price(NamedTuple):
    """What is gained if some variables take their offers, and how many of their edges conflict."""

    gain: float
    conflicts: int


@helper
def own_gain(offer: Offer, variable: int) -> tuple[float, float]:
    """What a variable's own cliques fall by if it takes its offer, and how much they change."""
    singles, gain, size = offer.singles, 0.0, 0.0
    current, offered = wide(offer.current[at(variable)]), wide(offer.offered[at(variable)])
    for clique in range(singles.starts[at(variable)], singles.starts[at(variable + 1)]):
        fall = single_energy(singles, clique, current) - single_energy(singles, clique, offered)
        gain, size = gain + fall, size + abs(fall)
    return gain, size


@helper
def corners(offer: Offer, end: int, tail: int, head: int) -> Corners:
    """An edge's energy if neither end takes its offer, the head only, the tail only, or both."""
    edges, edge = offer.edges, wide(at(end >> 1))
    first, second = (at(head), at(tail)) if end & 1 else (at(tail), at(head))
    a, b = offer.current[first], offer.offered[first]
    c, d = offer.current[second], offer.offered[second]
    neither, both = pair_energy(edges, edge, a, c), pair_energy(edges, edge, b, d)
    first_only, second_only = pair_energy(edges, edge, b, c), pair_energy(edges, edge, a, d)
    if end & 1:
        return neither, first_only, second_only, both
    return neither, second_only, first_only, both


@kernel
def price(offer: Offer, takers: Ints, takes: Bools) -> Price:
    """The takers are both listed and marked. A gain that rounding could explain counts as 0.

    An edge conflicts if it is not submodular: its ends gain less together than one by one.
    """
    gain = size = 0.0
    conflicts = 0
    for tail in takers:
        own, own_size = own_gain(offer, tail)
        gain, size = gain + own, size + own_size
        for arc in range(first_arc(offer.arcs, tail), first_arc(offer.arcs, tail + 1)):
            end, head = wide(offer.end_of[at(arc)]), across(offer.arcs, tail, arc)[0]
            if end < 0 or (takes[at(head)] and head < tail):
                continue
            before, head_only, after, both = corners(offer, end, tail, head)
            if takes[at(head)]:
                apart = head_only + after
                conflicts += before + both > apart + NOISE * (abs(before) + abs(apart))
                after = both
            if before != after:
                gain, size = gain + (before - after), size + abs(before) + abs(after)
    return Price(gain if gain > NOISE * size else 0.0, conflicts)
