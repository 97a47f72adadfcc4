"""The path for sums of w × min(|a − b|, cap) over evenly spaced states.

The field is then a broken line, with a *knot* wherever a clique bends it. Between two knots the
weights form a geometric series, so a draw picks a segment by its sum and then inverts the series.
The cost depends on the number of knots, not of states.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgm.arrays import Array, Floats, Ints, aligned_zeros
from pgm.compiled.model import Structure
from pgm.compiled.plan import ABSENT, Plan
from pgm.engines.sweep import distances, path
from pgm.jit import helper, implements
from pgm.jit.arithmetic import ceil, floor, lesser
from pgm.jit.exponentials import decay, rise, unrise
from pgm.jit.hints import interleave
from pgm.jit.philox import uniform
from pgm.network.formula import ABSOLUTE

LANES = 128
MOST_LOAD = 2.0**30  # the line is tracked from position 0, so its error is about 1e-16 of this
FLAT = 1e-20  # stands in for a slope of 0, where a geometric sum would be 0 / 0


class Linear(NamedTuple):
    states: int
    capped: bool  # then each slot has three knots, not one
    observations: Floats  # in positions
    # [knot, lane]
    knots: Floats
    bends: Floats
    # [segment, lane]; segment s lies between knots s − 1 and s
    starts: Floats
    slopes: Floats
    lows: Floats  # the energy at the segment's lower end
    totals: Floats  # the weight of the segments before this one
    extents: Array  # the share of an endless series that the segment holds; float32, as are:
    # [lane]
    rate: Array
    height: Array
    # [lane], while the line is traced
    slope: Floats
    intercept: Floats
    lowest: Floats
    steepness: Floats  # Σ |w|
    # [lane], of the segment that is drawn
    share: Floats
    first: Floats
    length: Floats


def load(structure: Structure) -> float:
    """The most that the field can rise across the states; inf if the path does not apply."""
    factors = distances.of_one_kind(structure, ABSOLUTE)
    states, variables = structure.states.most, len(structure.states)
    knots = [np.asarray(3.0 if distances.is_capped(factors) else 1.0)] * len(factors)
    if not factors or 2 * path.heaviest_load(factors, knots, variables) > states:
        return np.inf
    slopes = [np.abs(each.scale * distances.step(each)) for each in factors]
    return path.heaviest_load(factors, slopes, variables) * states


def recipe(structure: Structure) -> path.Recipe:
    factors = distances.of_one_kind(structure, ABSOLUTE)
    links, observations = distances.in_positions(factors, 1)
    tables = structure.states.most, distances.is_capped(factors), observations

    def equip(plan: Plan) -> Callable[[], Linear]:
        slots = int((plan.runs["last_slot"] - plan.runs["first_slot"]).max())
        rows = slots * (3 if tables[1] else 1) + 2
        return lambda: Linear._make(
            [
                *tables,
                *aligned_zeros((6, rows, LANES)),
                aligned_zeros((rows, LANES), np.float32),
                *aligned_zeros((2, LANES), np.float32),
                *aligned_zeros((7, LANES)),
            ]
        )

    return path.Recipe(links, LANES, (np.float64, np.float64), 2.0, equip)


@implements(path.begin, Linear)
def _begin(self: Linear, states: int, cell: int, current: Ints) -> None:
    for lane in range(len(current)):
        self.slope[lane] = self.steepness[lane] = 0.0


@implements(path.add, Linear)
def _add(self: Linear, number: int, fixed: bool, seen: Ints, weights: Array, caps: Array) -> None:
    first = 3 * number if self.capped else number
    center, bend = self.knots[first], self.bends[first]
    distances.read_centers(self.observations, fixed, seen, center)
    for lane in range(len(seen)):
        weight = weights[lane] * (seen[lane] != ABSENT)
        bend[lane] = 2 * weight
        self.steepness[lane] += abs(weight)
        self.slope[lane] -= 0.0 if self.capped else weight
    if self.capped:
        for knot, side in ((first + 1, -1.0), (first + 2, 1.0)):
            for lane in range(len(seen)):
                self.knots[knot, lane] = center[lane] + side * caps[lane]
                self.bends[knot, lane] = -0.5 * bend[lane]


@helper
def _sort_knots(self: Linear, knots: int, lanes: int) -> None:
    """Batcher's merge exchange (Knuth's Algorithm 5.2.2M): the same comparisons in every lane."""
    top = 1
    while 2 * top < knots:
        top *= 2
    bit = top
    while bit > 0:
        reach, wanted, gap = top, 0, bit
        while gap > 0:
            for low in range(knots - gap):
                if low & bit == wanted:
                    _order_pair(self, low, low + gap, lanes)
            gap, reach, wanted = reach - bit, reach // 2, bit
        bit //= 2


@helper
def _order_pair(self: Linear, low: int, high: int, lanes: int) -> None:
    lower, upper = self.knots[low], self.knots[high]
    lower_bend, upper_bend = self.bends[low], self.bends[high]
    for lane in range(lanes):
        a, b, a_bend, b_bend = lower[lane], upper[lane], lower_bend[lane], upper_bend[lane]
        swap = b < a
        lower[lane], upper[lane] = lesser(a, b), (a if swap else b)
        lower_bend[lane], upper_bend[lane] = (b_bend, a_bend) if swap else (a_bend, b_bend)


@helper
def _trace_segments(self: Linear, slots: int, lanes: int) -> int:
    """Walk the line from left to right. Fills starts, slopes and lows; returns their count."""
    knots, states = 3 * slots if self.capped else slots, float(self.states)
    _sort_knots(self, knots, lanes)
    for lane in range(lanes):
        self.intercept[lane], self.lowest[lane], self.starts[0, lane] = 0.0, np.inf, 0.0
        self.knots[knots, lane], self.bends[knots, lane] = states, 0.0
    for segment in range(knots + 1):
        knot, bend, low = self.knots[segment], self.bends[segment], self.lows[segment]
        start, end, slope = self.starts[segment], self.starts[segment + 1], self.slopes[segment]
        for lane in range(lanes):
            inside = knot[lane] if knot[lane] > 0 else 0.0
            knot[lane] = inside if inside < states else states
            end[lane] = ceil(knot[lane])
        for lane in range(lanes):
            level = abs(self.slope[lane]) <= path.ROUNDING * self.steepness[lane]
            slope[lane] = 0.0 if level else self.slope[lane]
            self.slope[lane] += bend[lane]
        for lane in range(lanes):
            first, last, intercept = start[lane], end[lane] - 1, self.intercept[lane]
            energy = intercept + slope[lane] * (last if slope[lane] < 0 else first)
            low[lane] = energy if first <= last else np.inf
        for lane in range(lanes):
            self.lowest[lane] = lesser(self.lowest[lane], low[lane])
            self.intercept[lane] -= bend[lane] * knot[lane]
    return knots + 1


@helper
def _rate(beta: float, slope: float) -> float:
    return beta * abs(slope) + FLAT


@implements(path.draw, Linear)
def _draw(self: Linear, slots: int, beta: float, bits: Array, chosen: Ints) -> None:
    lanes = len(chosen)
    segments = _trace_segments(self, slots, lanes)
    for segment in range(segments):
        _weigh_segment(self, segment, beta, lanes)
    _draw_segment(self, segments, bits, chosen)
    for lane in range(lanes):
        self.share[lane] = unrise(self.share[lane])
    for lane in range(lanes):
        slope, last = self.slope[lane], self.length[lane] - 1
        steps = floor(self.share[lane] / _rate(beta, slope))
        steps = steps if steps < last else last
        chosen[lane] = np.int32(self.first[lane] + (last - steps if slope < 0 else steps))


@helper
def _weigh_segment(self: Linear, segment: int, beta: float, lanes: int) -> None:
    """Sum its series: exp(−height) × (1 − exp(−rate × length)) / (1 − exp(−rate))."""
    low, slope, extent = self.lows[segment], self.slopes[segment], self.extents[segment]
    start, end, rate, height = (
        self.starts[segment],
        self.starts[segment + 1],
        self.rate,
        self.height,
    )
    for lane in range(lanes):
        rate[lane] = _rate(beta, slope[lane])
        extent[lane] = _rate(beta, slope[lane]) * (end[lane] - start[lane])
        height[lane] = beta * (low[lane] - self.lowest[lane])
    for lane in range(lanes):  # a loop for each exponential, or they would not fit the registers
        rate[lane] = rise(rate[lane])
        interleave()
    for lane in range(lanes):
        extent[lane] = rise(extent[lane])
        interleave()
    for lane in range(lanes):
        height[lane] = decay(height[lane]) * extent[lane] / rate[lane]
        interleave()
    before, total = self.totals[segment], self.totals[segment + 1]
    for lane in range(lanes):
        total[lane] = before[lane] + height[lane]


@helper
def _draw_segment(self: Linear, segments: int, bits: Array, chosen: Ints) -> None:
    """Pick a segment by weight. What is left of the uniform number serves again inside it."""
    share, totals = self.share, self.totals
    for lane in range(len(chosen)):
        share[lane], chosen[lane] = totals[segments, lane] * uniform(bits[lane]), 0
    for passed in range(1, segments):
        for lane in range(len(chosen)):
            chosen[lane] += totals[passed, lane] <= share[lane]
    for lane in range(len(chosen)):
        at, after = np.uint64(chosen[lane]), np.uint64(chosen[lane] + 1)
        fraction = (share[lane] - totals[at, lane]) / (totals[after, lane] - totals[at, lane])
        share[lane], self.slope[lane] = fraction * self.extents[at, lane], self.slopes[at, lane]
        self.first[lane] = self.starts[at, lane]
        self.length[lane] = self.starts[after, lane] - self.starts[at, lane]


@implements(path.descend, Linear)
def _descend(self: Linear, slots: int, current: Ints, chosen: Ints, gains: Floats) -> None:
    segments = _trace_segments(self, slots, len(chosen))
    for lane in range(len(chosen)):
        tolerance = path.ROUNDING * self.steepness[lane] * self.states
        best, least, now = 0.0, np.inf, np.inf
        for segment in range(segments):
            first, last = self.starts[segment, lane], self.starts[segment + 1, lane] - 1
            low, slope = self.lows[segment, lane], self.slopes[segment, lane]
            bottom = last if slope < 0 else first
            if low < least - tolerance:
                best, least = bottom, low
            if first <= current[lane] <= last:
                now = low + slope * (current[lane] - bottom)
        gains[lane] = now - least
        chosen[lane] = best if gains[lane] > tolerance else current[lane]
