"""Each variable's distribution given its neighbors in a row of data: scored, or drawn from."""

from typing import NamedTuple

import numpy as np

from pgm.arrays import Array, Floats, Ints, aligned_zeros
from pgm.jit import atomics, helper, kernel
from pgm.jit.exponentials import fine_decay, fine_log
from pgm.jit.philox import philox, pick
from pgm.jit.views import stretch
from pgm.learning.kernels.layout import Layout

LANES = 128  # sites of one variable that are worked on together
FIELD = 2048  # entries in their fields, unless one site has more


class Sites(NamedTuple):
    """Places in the data, sorted by variable."""

    variables: Ints
    rows: Ints

    def take(self, chosen: Ints | slice) -> "Sites":
        return Sites(self.variables[chosen], self.rows[chosen])


def sites_where(mask: Array) -> Sites:
    return Sites(*(each.astype(np.int32) for each in mask.nonzero()))


class Scratch(NamedTuple):
    field: Floats  # [lane, state]
    entries: Ints  # [lane]
    stop: Ints


def new_scratch(layout: Layout, stop: Ints) -> Scratch:
    room = max(FIELD, int(layout.sizes.max(initial=1)))
    return Scratch(aligned_zeros(room), np.zeros(LANES, np.int64), stop)


@helper
def block_end(layout: Layout, sites: Sites, first: int) -> int:
    """Where the sites end that are worked on together with number `first`."""
    variable, end = sites.variables[first], first + 1
    last = min(first + min(LANES, FIELD // layout.sizes[variable]), len(sites.rows))
    while end < last and sites.variables[end] == variable:
        end += 1
    return end


@helper
def locate(layout: Layout, positions: Ints, slot: int, rows: Ints, entries: Ints) -> float:
    """Find the slot's energies among the turned ones, in each row. Returns their scale."""
    clique, place = layout.cliques[slot], layout.places[slot]
    shape = layout.shapes[clique]
    first = layout.offsets[clique] + layout.shifts[shape, place]
    for lane in range(len(rows)):
        entries[lane] = first
    for other in range(layout.members.shape[1]):
        stride = layout.turned_strides[shape, place, other]
        if stride:
            column = positions[layout.members[clique, other]]
            for lane in range(len(rows)):
                entries[lane] += stride * max(column[np.uint32(rows[lane])], 0)
    return float(layout.scales[clique])


@helper
def _fill_field(
    layout: Layout, positions: Ints, turned: Floats, variable: int, rows: Ints, scratch: Scratch
) -> None:
    """Each state's energy above the least, in each row."""
    size = layout.sizes[variable]
    field = scratch.field[: len(rows) * size]
    for at in range(len(field)):
        field[at] = 0.0
    for slot in range(layout.first_slot[variable], layout.first_slot[variable + 1]):
        scale = locate(layout, positions, slot, rows, scratch.entries)
        for lane in range(len(rows)):
            _add(field, lane * size, scale, turned, scratch.entries[lane], size)
    for lane in range(len(rows)):
        own, least = field[np.uint64(lane * size) :], np.inf
        for state in range(size):
            least = own[state] if own[state] < least else least
        for state in range(size):
            own[state] -= least


@helper
def _add(target: Floats, to: int, scale: float, source: Floats, start: int, count: int) -> None:
    """Unsigned indices spare the test for negative ones, which would stop vectorization."""
    if count == 2:
        target[np.uint64(to)] += scale * source[np.uint64(start)]
        target[np.uint64(to + 1)] += scale * source[np.uint64(start + 1)]
    else:
        for at in range(count):
            target[np.uint64(to + at)] += scale * source[np.uint64(start + at)]


@helper
def _to_weights(field: Floats) -> None:
    for at in range(len(field)):
        field[at] = fine_decay(field[at])


@kernel
def score_sites(
    layout: Layout,
    positions: Ints,
    turned: Floats,
    sites: Sites,
    weights: Floats,
    losses: Floats,
    slopes: Floats,
    scratch: Scratch,
) -> None:
    """Each site's −ln p(state | neighbors). Their weighted sum's gradient is added to `slopes`."""
    first = 0
    while first < len(sites.rows) and not atomics.load(scratch.stop, 0):
        variable, end = sites.variables[first], block_end(layout, sites, first)
        rows, size, field = sites.rows[first:end], layout.sizes[variable], scratch.field
        _fill_field(layout, positions, turned, variable, rows, scratch)
        for lane in range(len(rows)):
            losses[first + lane] = field[lane * size + positions[variable, rows[lane]]]
        _to_weights(field[: len(rows) * size])
        for lane in range(len(rows)):
            own, total = field[np.uint64(lane * size) :], 0.0
            for state in range(size):
                total += own[state]
            losses[first + lane] += fine_log(total)
            factor = -weights[first + lane] / total
            for state in range(size):
                own[state] *= factor
            own[positions[variable, rows[lane]]] += weights[first + lane]
        for slot in range(layout.first_slot[variable], layout.first_slot[variable + 1]):
            scale = locate(layout, positions, slot, rows, scratch.entries)
            for lane in range(len(rows)):
                _add(slopes, scratch.entries[lane], scale, field, lane * size, size)
        first = end


@kernel
def draw_sites(
    layout: Layout,
    positions: Ints,
    turned: Floats,
    sites: Sites,
    key: np.uint64,
    sweep: int,
    scratch: Scratch,
) -> None:
    """A Gibbs sweep over the sites."""
    first = 0
    while first < len(sites.rows) and not atomics.load(scratch.stop, 0):
        variable, end = sites.variables[first], block_end(layout, sites, first)
        rows, size, field = sites.rows[first:end], layout.sizes[variable], scratch.field
        _fill_field(layout, positions, turned, variable, rows, scratch)
        _to_weights(field[: len(rows) * size])
        for lane in range(len(rows)):
            row = np.uint64(rows[lane])
            words = philox(key, np.uint64(variable), np.uint64(sweep), np.uint64(0), row)
            positions[variable, row] = pick(stretch(field, lane * size, size), np.uint32(words[0]))
        first = end
