"""The choice between two positions for each of some variables, when edges are not submodular.

This is a fusion move (Lempitsky and others, 2010). Roof duality, or QPBO (Boros and Hammer, 2002),
gives each variable a second node for its negation, which makes every term submodular. Where the two
nodes part, their choice belongs to a best one. The other variables then minimize an upper bound
that is tight if none of them moves (Rother and others, 2005).
"""

from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Bools, Floats, Ints
from pgm.engines.flow.arcs import across, first_arc, lay_out
from pgm.engines.flow.maximum import Flow
from pgm.engines.flow.offers import Offer, corners, own_gain, price
from pgm.engines.flow.terms import DISAGREE, Tables, add_pairs
from pgm.jit import kernel
from pgm.jit.views import at, wide
from pgm.network.scopes import Rows


class _Choice(NamedTuple):
    """The energy Σ `couplings[e]` x_u x_v − Σ `gains[v]` x_v, where u, v = `ends[e]`."""

    gains: Floats
    ends: Ints
    couplings: Floats

    def at_ends(self, amounts: Floats) -> Floats:
        """The sum at each variable of an amount for each end of each edge."""
        amounts = np.broadcast_to(amounts, self.ends.shape)
        sums = np.bincount(self.ends.reshape(-1), amounts.reshape(-1), len(self.gains))
        return np.asarray(sums, float)

    def in_disagreements(self) -> tuple[Floats, Floats]:
        """The gains and weights that give the same energy with [x_u ≠ x_v] in place of x_u x_v."""
        weights = -self.couplings / 2
        return self.gains + self.at_ends(weights[:, None]), weights


def fuse(offer: Offer, candidates: Ints, deadline: float) -> tuple[Ints, float]:
    """Those of the candidates that should take their offers, and what that gains."""
    choice = _choice_among(offer, candidates)
    taking, staying = _roof_dual(choice, deadline)
    undecided = ~(taking | staying)
    if undecided.any():
        taking |= _cautious_cut(choice, taking, undecided, deadline)
    takers, takes = candidates[taking], np.zeros(len(offer.current), bool)
    takes[takers] = True
    return takers, price(offer, takers, takes).gain


def _choice_among(offer: Offer, candidates: Ints) -> _Choice:
    number = np.full(len(offer.current), -1, np.int32)
    number[candidates] = np.arange(len(candidates))
    most = _count_arcs(offer, candidates) // 2
    memory.require(400 * most, "a fusion move")
    gains, ends, tables = (
        np.empty(len(candidates)),
        np.empty((most, 2), np.int32),
        np.empty((most, 4)),
    )
    count = _tabulate(offer, candidates, number, gains, ends, tables)
    ends, tables = ends[:count], tables[:count] - tables[:count, :1]
    if tables.max() == np.inf:  # a cost that nothing can make up for does as well
        penalty = 4 * (np.abs(gains).sum() + np.abs(tables[tables < np.inf]).sum())
        tables = np.minimum(tables, penalty or 1.0)
    _, head_only, tail_only, both = tables.T
    choice = _Choice(gains, ends, both - head_only - tail_only)
    return choice._replace(gains=gains - choice.at_ends(tables[:, [2, 1]]))


def _roof_dual(choice: _Choice, deadline: float) -> tuple[Bools, Bools]:
    """The variables that are proven to take their offers, and those that are proven to stay."""
    gains, weights = choice.in_disagreements()
    ends = 2 * choice.ends  # the negation of each node is the next one
    ends[:, 1] += weights < 0
    gains, weights = np.outer(gains, [1, -1]).reshape(-1), np.tile(np.abs(weights), 2)
    high = _cut(gains, np.concatenate([ends, ends ^ 1]), weights, deadline)
    return high[::2] & ~high[1::2], high[1::2] & ~high[::2]


def _cautious_cut(choice: _Choice, taking: Bools, undecided: Bools, deadline: float) -> Bools:
    """Of two rivals, the one that gains less alone pays for the conflict, come what may.

    The variable that gains most alone pays nothing, so a move is found if it could make one.
    """
    _, ends, couplings = choice
    gains = choice.gains - choice.at_ends(couplings[:, None] * taking[ends[:, ::-1]])
    live = undecided[ends].all(axis=1)
    rivals = live & (couplings > 0)
    first, second = ends[rivals].T
    weaker = np.where(gains[first] < gains[second], first, second)
    gains = np.where(undecided, gains - np.bincount(weaker, couplings[rivals], len(gains)), 0)
    bound = _Choice(gains, ends[live & ~rivals], couplings[live & ~rivals])
    gains, weights = bound.in_disagreements()
    return _cut(gains, bound.ends, weights, deadline)


def _cut(gains: Floats, ends: Ints, weights: Floats, deadline: float) -> Bools:
    flow = Flow(lay_out(len(gains), [Rows(ends)]))
    flow.graph.excess[:] = gains
    add_pairs(flow, [Tables.of(DISAGREE, None, weights)])
    flow.maximize(deadline)
    return flow.source_side


@kernel
def _count_arcs(offer: Offer, nodes: Ints) -> int:
    count = 0
    for node in nodes:
        count += first_arc(offer.arcs, node + 1) - first_arc(offer.arcs, node)
    return count


@kernel
def _tabulate(
    offer: Offer, candidates: Ints, number: Ints, gains: Floats, ends: Ints, tables: Floats
) -> int:
    """List the edges among the candidates, and fold their other edges into their gains."""
    count = 0
    for place, tail in enumerate(candidates):
        gains[place] = own_gain(offer, tail)[0]
        for arc in range(first_arc(offer.arcs, tail), first_arc(offer.arcs, tail + 1)):
            end, head = wide(offer.end_of[at(arc)]), across(offer.arcs, tail, arc)[0]
            if end < 0 or 0 <= number[at(head)] < place:
                continue
            energies = corners(offer, end, tail, head)
            if number[at(head)] < 0:
                gains[place] += energies[0] - energies[2]
            else:
                ends[count, 0], ends[count, 1] = place, number[at(head)]
                for corner in range(4):
                    tables[count, corner] = energies[corner]
                count += 1
    return count
