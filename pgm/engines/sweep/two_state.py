"""The path for two states and pairs: the field is one number, E(1) − E(0).

With spins s = ±1 for the neighbors, that is bias + Σ coupling × s.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgm.arrays import Array, Floats, Ints, aligned_zeros, look_up
from pgm.compiled.model import Structure
from pgm.compiled.plan import Link, Plan
from pgm.engines.sweep import path
from pgm.jit import implements
from pgm.jit.arithmetic import multiply_add
from pgm.jit.exponentials import decay
from pgm.jit.hints import interleave
from pgm.jit.views import stretch
from pgm.network.factors import Factors

LANES = 512
# Couplings cancel, so the error grows with their total. These keep it under 1e-4 and 1e-8.
SINGLE_PRECISION_LOAD = 2.0**9
DOUBLE_PRECISION_LOAD = 2.0**20


class TwoState(NamedTuple):
    bias: Array  # for each cell, or with a step of 0, a run's worth of zeros
    bias_step: int
    tolerance: float
    field: Array


def load(structure: Structure) -> float:
    """The most that pair energies can differ by at one variable; inf if the path does not apply."""
    pairs = [each for each in structure.factors if each.scopes.arity > 1]
    binary = all(len(domain) == 2 for domain in structure.states.domains)
    if not binary or any(each.hard or each.scopes.arity > 2 for each in pairs):
        return np.inf
    spans = [np.abs(_per_clique(each, np.ptp(_tables(each), axis=(1, 2)))) for each in pairs]
    return path.heaviest_load(pairs, spans, len(structure.states))


def recipe(structure: Structure, dtype: type[np.floating], load: float) -> path.Recipe:
    bias = np.zeros(len(structure.states))
    links = []
    for factors in structure.factors:
        if factors.scopes.arity == 1:
            tables = _tables(factors)
            with np.errstate(invalid="ignore"):  # both states forbidden: no start will be found
                _add_bias(bias, factors, 0, tables[:, 1] - tables[:, 0])
        elif factors.scopes.arity == 2:
            steps = [np.diff(_tables(factors), axis=axis).reshape(-1, 2) for axis in (1, 2)]
            coupling = _per_clique(factors, (steps[0][:, 1] - steps[0][:, 0]) / 2)
            for place, step in enumerate(steps):
                links.append(Link(factors.scopes, place, coupling, (path.NO_DETAIL,)))
                _add_bias(bias, factors, place, step.mean(axis=1))

    def equip(plan: Plan) -> Callable[[], TwoState]:
        step, tolerance = int(bias.any()), path.ROUNDING * load
        with np.errstate(over="ignore"):
            narrow = bias.astype(dtype, copy=False)
        per_cell = plan.spread(narrow, 0) if step else aligned_zeros(LANES, dtype)
        return lambda: TwoState(per_cell, step, tolerance, aligned_zeros(LANES, dtype))

    return path.Recipe(links, LANES, (dtype, np.int8), 0.15, equip)


def _tables(factors: Factors) -> Floats:
    tables = factors.tabulated().tables
    assert tables is not None
    return tables


def _per_clique(factors: Factors, per_table: Floats) -> Floats:
    """Each clique's scaled value, from one for each table and observation."""
    which, observed = factors.which, factors.observed
    if which is None and observed is None:
        return np.asarray(factors.scale * per_table[0])
    if which is None and observed is not None:
        values = look_up(per_table[0], observed)
    else:
        values = per_table[which] if observed is None else per_table[which, observed]
    values *= factors.scale
    return values


def _add_bias(bias: Floats, factors: Factors, place: int, per_table: Floats) -> None:
    if per_table.any():
        np.add.at(bias, factors.scopes.rows[:, place], _per_clique(factors, per_table))


@implements(path.begin, TwoState)
def _begin(self: TwoState, states: int, cell: int, current: Ints) -> None:
    bias = stretch(self.bias, cell * self.bias_step, len(current))
    for lane in range(len(current)):
        self.field[lane] = bias[lane]


@implements(path.add, TwoState)
def _add(self: TwoState, number: int, fixed: bool, seen: Ints, weights: Array, _: Array) -> None:
    for lane in range(len(seen)):
        # The parabola through (ABSENT, 0), (0, −1) and (1, 1) takes fewer steps than a choice.
        position = np.float32(seen[lane])
        slope = multiply_add(position, np.float32(1.5), np.float32(0.5))
        spin = multiply_add(position, slope, np.float32(-1))
        self.field[lane] = multiply_add(weights[lane], spin, self.field[lane])


@implements(path.draw, TwoState)
def _draw(self: TwoState, slots: int, beta: float, bits: Array, chosen: Ints) -> None:
    one, half, top = np.float32(1), np.float32(0.5), np.float32(2**32)
    for lane in range(len(chosen)):
        # The unlikelier state takes the low draws, where floats are finest and odds of 0 never win.
        odds = decay(np.float32(abs(self.field[lane])) * np.float32(beta))
        unlikelier = (np.float32(bits[lane]) + half) * (one + odds) < odds * top
        chosen[lane] = (self.field[lane] < 0) != unlikelier
        interleave()


@implements(path.descend, TwoState)
def _descend(self: TwoState, slots: int, current: Ints, chosen: Ints, gains: Floats) -> None:
    for lane in range(len(chosen)):
        gains[lane] = self.field[lane] if current[lane] else -self.field[lane]
        chosen[lane] = current[lane] ^ (gains[lane] > self.tolerance)
