"""The path for sums of w × (a − b)² over evenly spaced states: the field is a parabola.

Descent costs nothing for each state. A draw visits only the states near the vertex, since all the
others together weigh less than the least of 2³² random numbers.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgm.arrays import Array, Floats, Ints, aligned_zeros
from pgm.compiled.model import Structure
from pgm.compiled.plan import ABSENT, Plan
from pgm.engines.sweep import distances, path
from pgm.jit import helper, implements
from pgm.jit.arithmetic import ceil, floor
from pgm.jit.exponentials import decay
from pgm.jit.philox import uniform
from pgm.network.formula import SQUARED

LANES = 128
REACH = 30.0  # the energy above the least beyond which a state is never drawn
LEAST_SHARE = 1e-6  # of the weights around a variable that must be left after negative ones


class Quadratic(NamedTuple):
    """The field is `curvature` d² − 2 `pull` d, at a distance d from the position `here`."""

    states: int
    observations: Floats  # in positions
    # [lane]
    here: Floats
    curvature: Floats
    pull: Floats
    strain: Floats  # the sizes of the pull's terms, which set its rounding error
    best: Floats
    first: Floats  # from the best position to the first within reach
    last: Floats
    total: Floats
    mark: Floats


def applies(structure: Structure) -> bool:
    """Whether all cliques are squares, and no variable's parabola opens downward."""
    factors = distances.of_one_kind(structure, SQUARED)
    if not factors or distances.is_capped(factors):
        return False
    if all(each.scale.min() >= 0 for each in factors):
        return True
    margins = np.zeros(len(structure.states))
    for each in factors:
        weights = (each.scale - LEAST_SHARE * np.abs(each.scale)) * distances.step(each) ** 2
        for column in each.scopes.rows.T:
            np.add.at(margins, column, weights)
    return bool(margins.min() >= 0)


def recipe(structure: Structure) -> path.Recipe:
    links, observations = distances.in_positions(distances.of_one_kind(structure, SQUARED), 2)
    states = structure.states.most

    def equip(plan: Plan) -> Callable[[], Quadratic]:
        return lambda: Quadratic(states, observations, *aligned_zeros((9, LANES)))

    plain = [link._replace(details=(path.NO_DETAIL,)) for link in links]
    return path.Recipe(plain, LANES, (np.float64, np.int8), 1.0, equip)


@implements(path.begin, Quadratic)
def _begin(self: Quadratic, states: int, cell: int, current: Ints) -> None:
    for lane in range(len(current)):
        self.here[lane] = max(current[lane], 0)
        self.pull[lane] = self.strain[lane] = 0.0
        # An empty cell's flat field would make the whole run visit every state.
        self.curvature[lane] = 1e30 if current[lane] == ABSENT else 0.0


@implements(path.add, Quadratic)
def _add(self: Quadratic, number: int, fixed: bool, seen: Ints, weights: Array, _: Array) -> None:
    center = self.best
    distances.read_centers(self.observations, fixed, seen, center)
    for lane in range(len(seen)):
        weight = weights[lane] * (seen[lane] != ABSENT)
        pull = weight * (center[lane] - self.here[lane])
        self.curvature[lane] += weight
        self.pull[lane] += pull
        self.strain[lane] += abs(pull)


@helper
def _vertex(self: Quadratic, lane: int) -> float:
    """Its distance from here. A flat field has no pull either."""
    return float(self.pull[lane] / max(self.curvature[lane], 1e-300))


@helper
def _within(self: Quadratic, lane: int, distance: float) -> float:
    return float(min(max(distance, -self.here[lane]), self.states - 1 - self.here[lane]))


@helper
def _weight(self: Quadratic, lane: int, beta: float, steps: int) -> float:
    """Of the position so many steps after the first within reach. The best one's is 1."""
    away = self.first[lane] + steps
    energy = away * (self.curvature[lane] * (away + 2 * self.best[lane]) - 2 * self.pull[lane])
    return float(decay(max(beta * energy, 0.0) if away <= self.last[lane] else np.inf))


@implements(path.draw, Quadratic)
def _draw(self: Quadratic, slots: int, beta: float, bits: Array, chosen: Ints) -> None:
    lanes, widest = len(chosen), 0.0
    for lane in range(lanes):
        vertex = _vertex(self, lane)
        self.best[lane] = best = _within(self, lane, floor(vertex + 0.5))
        room = math.sqrt((best - vertex) ** 2 + REACH / max(beta * self.curvature[lane], 1e-30))
        self.first[lane] = min(_within(self, lane, floor(vertex - room)) - best, 0.0)
        self.last[lane] = max(_within(self, lane, ceil(vertex + room)) - best, 0.0)
        self.total[lane] = 0.0
        widest = max(widest, self.last[lane] - self.first[lane])
    for steps in range(int(widest) + 1):
        for lane in range(lanes):
            self.total[lane] += _weight(self, lane, beta, steps)
    for lane in range(lanes):
        self.mark[lane], self.total[lane] = self.total[lane] * uniform(bits[lane]), 0.0
        chosen[lane] = np.int32(self.here[lane] + self.best[lane] + self.first[lane])
    for steps in range(int(widest)):
        for lane in range(lanes):
            self.total[lane] += _weight(self, lane, beta, steps)
            chosen[lane] += self.total[lane] <= self.mark[lane]


@implements(path.descend, Quadratic)
def _descend(self: Quadratic, slots: int, current: Ints, chosen: Ints, gains: Floats) -> None:
    for lane in range(len(chosen)):
        tolerance = path.ROUNDING * self.strain[lane]
        lowered = (self.pull[lane] - tolerance) / max(self.curvature[lane], 1e-300)
        move = _within(self, lane, ceil(lowered - 0.5))  # of two equal positions, the first
        gains[lane] = move * (2 * self.pull[lane] - self.curvature[lane] * move)
        move = move if gains[lane] > 2 * tolerance * abs(move) else 0.0
        chosen[lane] = np.int32(self.here[lane] + move)
