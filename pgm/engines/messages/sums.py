"""The message of summed weights: m(b) = −ln Σ_a exp(−cavity(a) − E(a, b)).

Sums are taken over weights, which costs one exp and one log for each state. Where a weight could
underflow, they are taken again over energies, so any magnitude gives the right message.
"""

import math
from typing import NamedTuple

import numpy as np

from pgm.arrays import Floats, Ints, starts_of
from pgm.compiled.edges import TABLE
from pgm.engines.messages import lanes, larger
from pgm.engines.messages.lanes import LANES, counting, if_below, load, load_some, spread, store
from pgm.engines.messages.layout import Cliques, Graph, Layout, zeros
from pgm.engines.messages.minima import WINDOW, in_window
from pgm.engines.messages.rows import add_edge, convolve, distance
from pgm.engines.messages.smooth import decay, energy_of, soft_least, weigh
from pgm.engines.messages.sweeper import Desk
from pgm.jit import helper, kernel
from pgm.network.formula import SQUARED

STIFF = 640.0  # a sum of weights above exp(−STIFF) has lost nothing to underflow
TINY = math.exp(-STIFF)
UNSEEN = 40.0  # exp(−UNSEEN) is lost in rounding beside 1
SPARE_ENTRIES = 1 << 22  # beyond the model's own, the most that its weights may take


class Weights(NamedTuple):
    """A model's tables as exp(floor − energy), where the floor is a table's least energy."""

    scales: Floats  # for each term, the scale at which it is tabulated
    fars: Floats  # exp(−|scale|) of those, which is the weight of a Potts term's unequal states
    extremes: Floats  # for each term, its least and its greatest finite entry
    tables: Floats
    cliques: Cliques  # with no tables if they would take too much room
    floors: Floats  # for each clique


def weights_of(layout: Layout) -> Weights:
    graph, cliques = layout.graph, layout.cliques
    scales = np.ones(len(graph.kinds))
    scales[graph.terms] = graph.scales
    lengths = np.diff(graph.offsets, append=len(graph.tables))
    tables, extremes = _weighed(graph.tables, graph.offsets, lengths, scales)
    lengths = 1 + np.diff(starts_of(cliques.strides * (cliques.sizes - 1))[cliques.starts])
    columns = cliques.offsets, lengths, cliques.scales
    new = np.any([np.diff(each, prepend=np.nan) != 0 for each in columns], axis=0)
    offsets, lengths, gains = cliques.offsets[new], lengths[new], cliques.scales[new]
    if lengths.sum() > SPARE_ENTRIES + 2 * len(cliques.tables) + 16 * len(cliques.sizes):
        lengths[:] = 0
    own, ends = _weighed(cliques.tables, offsets, lengths, gains)
    which, floors = np.cumsum(new) - 1, (gains[:, None] * ends).min(axis=1)
    shared = {"offsets": starts_of(lengths)[which], "scales": np.ones(len(which)), "tables": own}
    fars = np.exp(-np.abs(scales))
    return Weights(scales, fars, extremes, tables, cliques._replace(**shared), floors[which])


def _weighed(tables: Floats, offsets: Ints, lengths: Ints, scales: Floats) -> tuple[Floats, Floats]:
    total = int(lengths.sum())
    weights, extremes = (
        zeros(total + LANES, "the weights of the tables"),
        np.zeros((len(scales), 2)),
    )
    if total:
        _weigh_tables(tables, offsets, lengths, scales, weights, extremes)
    return weights[:total], extremes


@kernel
def _weigh_tables(
    tables: Floats, offsets: Ints, lengths: Ints, scales: Floats, weights: Floats, extremes: Floats
) -> None:
    start = 0
    for number, length in enumerate(lengths):
        table, scale = tables[offsets[number] :], scales[number]
        lows = negated_highs = spread(np.inf)
        for at in range(0, length, LANES):
            entries = if_below(counting(at), length, load_some(table, at, length - at), np.inf)
            lows = lanes.lesser(lows, entries)
            negated_highs = lanes.lesser(
                if_below(entries, np.inf, -1.0 * entries, np.inf), negated_highs
            )
        if lanes.least(lows) < np.inf:
            extremes[number, 0], extremes[number, 1] = (
                lanes.least(lows),
                -lanes.least(negated_highs),
            )
        floor = scale * extremes[number, int(scale < 0)]
        for at in range(0, length, LANES):
            energies = scale * load_some(table, at, length - at)
            store(weights, start + at, decay(energies - floor))
        start += length


@helper
def summed_along(
    weights: Weights, graph: Graph, slot: int, size: int, low: float, desk: Desk, old: Floats
) -> float:
    """Write the message for `desk.cavity` to `desk.fresh`, less the value returned.

    `low` is the cavity's least entry, and `old` is the message that this one follows.
    """
    term, scale, other = graph.terms[slot], graph.scales[slot], graph.sizes[graph.peers[slot]]
    total, out = weigh(desk.cavity, low, size, desk.weights), desk.fresh
    ceiling = 0.0 if graph.kinds[term] == TABLE else _ceiling(graph, term, scale, size)
    if ceiling > STIFF:
        squared, reach = graph.kinds[term] == SQUARED, min(graph.reaches[term], size - 1)
        _stiff(scale, squared, reach, low, ceiling, math.log(total), size, desk)
        return low
    floor = weighed_along(weights, graph, slot, size, total, desk)
    if _to_energies(out, other, old):
        return low + floor
    for b in range(other):
        for at in range(0, size, LANES):
            store(desk.spare, at, load(desk.cavity, at) - low)
        add_edge(graph, slot, b, size, desk.spare)
        out[b] = soft_least(desk.spare, size, desk.spare)
    return low


@helper
def weighed_along(
    weights: Weights, graph: Graph, slot: int, size: int, total: float, desk: Desk
) -> float:
    """Write what an edge makes of `desk.weights`, whose sum is `total`, to `desk.fresh`.

    The edge's energies count from the value returned.
    """
    term, scale = graph.terms[slot], graph.scales[slot]
    if graph.kinds[term] == TABLE:
        floor = scale * weights.extremes[term, int(scale < 0)]
        _through_table(weights, graph, slot, size, graph.sizes[graph.peers[slot]], floor, desk)
        return float(floor)
    if scale < 0:
        _repel(desk.weights, size, math.exp(scale), desk.fresh)
        return float(scale)
    _near_and_far(weights, graph, term, scale, size, total, desk)
    return 0.0


@helper
def summed_over(
    weights: Weights,
    cliques: Cliques,
    member: int,
    boxes: Ints,
    cavities: Floats,
    odds: Floats,
    desk: Desk,
    old: Floats,
) -> float:
    """The same for a larger clique, whose members' `cavities` have the weights `odds`."""
    if len(weights.cliques.tables):
        larger.weighted(weights.cliques, member, boxes, odds, desk, desk.fresh)
        if _to_energies(desk.fresh, cliques.sizes[member], old):
            return float(weights.floors[cliques.owners[member]])
    larger.summed(cliques, member, boxes, cavities, desk, desk.fresh)
    return 0.0


@helper
def _to_energies(sums: Floats, size: int, old: Floats) -> bool:
    """Take logarithms. False if a sum may have underflowed, unless `old` already rules it out."""
    sound = True
    for at in range(0, size, LANES):
        total = if_below(counting(at), size, load(sums, at), 1.0)
        possible = if_below(counting(at), size, load(old, at), 0.0)
        sound &= not lanes.any_below(if_below(possible, np.inf, total, 1.0), TINY)
        store(sums, at, energy_of(if_below(total, TINY, 0.0, total)))
    return sound


@helper
def _through_table(
    weights: Weights, graph: Graph, slot: int, size: int, other: int, floor: float, desk: Desk
) -> None:
    term, scale, cavity = graph.terms[slot], graph.scales[slot], desk.weights
    ready = scale == weights.scales[term]
    table = (weights.tables if ready else graph.tables)[graph.offsets[term] :]
    if graph.flipped[slot]:
        for b in range(other):
            total = spread(0.0)
            for at in range(0, size, LANES):
                row = load_some(table, b * size + at, size - at)
                total = total + load(cavity, at) * (row if ready else _scaled(row, scale, floor))
            desk.fresh[b] = lanes.total(total)
    else:
        for at in range(0, other, LANES):
            total = spread(0.0)
            for a in range(size):
                row = load_some(table, a * other + at, other - at)
                total = total + cavity[a] * (row if ready else _scaled(row, scale, floor))
            store(desk.fresh, at, total)


@helper
def _scaled(entries: lanes.Lanes, scale: float, floor: float) -> lanes.Lanes:
    """The weights of entries, of which those past a row's end may be under the floor."""
    energies = scale * entries - floor
    return decay(if_below(energies, 0.0, 0.0, energies))


@helper
def _ceiling(graph: Graph, term: int, scale: float, size: int) -> float:
    """The energy of a formula's largest distance, or a little more."""
    return float(scale * min(graph.caps[term], distance(float(size), graph.kinds[term] == SQUARED)))


@helper
def _near_and_far(
    weights: Weights, graph: Graph, term: int, scale: float, size: int, total: float, desk: Desk
) -> None:
    """All states send the weight of the largest distance, and those within reach add more."""
    squared, reach = graph.kinds[term] == SQUARED, min(graph.reaches[term], size - 1)
    ceiling, out = _ceiling(graph, term, scale, size), desk.fresh
    far = weights.fars[term] if ceiling == abs(weights.scales[term]) else math.exp(-ceiling)
    if squared or reach <= WINDOW:
        desk.spare[0] = 1 - far
        for at in range(1, reach + 1, LANES):
            store(desk.spare, at, decay(scale * distance(counting(at), squared)) - far)
        convolve(desk.weights, size, desk.spare, reach, far * total, out)
    else:
        _scan(desk.weights, size, scale, reach, far, out)


@kernel
def _stiff(
    scale: float,
    squared: bool,
    reach: int,
    low: float,
    ceiling: float,
    log_total: float,
    size: int,
    desk: Desk,
) -> None:
    """The same sum, with each state's terms relative to its largest."""
    cavity, out = desk.cavity, desk.fresh
    in_window(cavity, size, scale, squared, reach, low, ceiling, out)
    for at in range(0, size, LANES):
        best = load(out, at)
        total = decay(ceiling - log_total - best)
        for shift in range(max(-reach, 1 - LANES - at), min(reach + 1, size - at)):
            jump = scale * distance(float(abs(shift)), squared)
            excess = load(cavity, at + shift) - low + jump - best
            if lanes.any_below(excess, UNSEEN):
                near = 1.0 if ceiling - jump > UNSEEN else -math.expm1(jump - ceiling)
                total = total + near * decay(excess)
        store(out, at, best + energy_of(total))


@kernel
def _scan(weights: Floats, size: int, scale: float, reach: int, far: float, out: Floats) -> None:
    """Linear distances: weights fade at each step, and go on at `far` once out of reach."""
    step, whole_reach = math.exp(-scale), math.exp(-scale * (reach + 1))
    for a in range(size):
        out[a] = weights[a]
    for first, direction in ((0, 1), (size - 1, -1)):
        fading = passed = faded = 0.0
        for done in range(size):
            b = first + direction * done
            if done > reach:
                weight = weights[np.uint64(b - direction * (reach + 1))]
                passed, faded = passed + weight, faded * step + weight
            out[np.uint64(b)] += fading + (far * passed - whole_reach * faded)
            fading = (fading + weights[np.uint64(b)]) * step


@kernel
def _repel(weights: Floats, size: int, own: float, out: Floats) -> None:
    """Potts with a negative scale: all the other states' weights, and a little of its own."""
    before = after = 0.0
    for a in range(size):
        out[a], before = before + own * weights[a], before + weights[a]
    for a in range(size - 1, -1, -1):
        out[a], after = out[a] + after, after + weights[a]
