"""The path for any network: the field holds an energy for every state.

A slot's detail is the number of a *term*, which says what to add: a row of a table, a formula, or
for Potts, one entry alone.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Array, Floats, Ints, aligned_zeros
from pgm.compiled.plan import ABSENT, Link, records
from pgm.engines.sweep import path
from pgm.jit import helper, implements
from pgm.jit.arithmetic import lesser
from pgm.jit.exponentials import decay
from pgm.jit.hints import interleave, prefetch
from pgm.jit.philox import uniform
from pgm.jit.views import stretch
from pgm.network import formula
from pgm.network.factors import Factors

# Beside the kinds of formula, a term is one of these:
ROW = -1  # add the row of a table that the seen position picks
CARRY = -2  # in a larger clique: move toward that row, and leave it to the next slot
MATCH = -3  # Potts: lower the seen position, which is the same as raising all the others

TERM = np.dtype([("kind", "i8"), ("stride", "i8"), ("start", "i8"), ("cap", "f8")], align=True)

FITS_IN_CACHE = 1 << 16  # numbers
WAITING = 4.0  # rough nanoseconds for a row that comes from memory
AHEAD = 16  # lanes whose rows are on their way from memory; a core drops requests beyond that

_evaluate = helper(formula.evaluate)


class Dense(NamedTuple):
    descending: bool  # only then is `magnitude` kept
    terms: Array
    numbers: Floats  # tables with the own variable last; for a formula, own then other coordinates
    states: Ints  # one number: the state count of the run in hand
    field: Floats  # [lane × states + state], so that adding a row is a vector operation
    columns: Floats  # the same as [state, lane], so that choosing is one too
    carried: Ints
    current: Ints
    magnitude: Floats  # the largest partial sum at the current state, which sets the rounding error
    lowest: Floats
    threshold: Floats


def recipe(factors: Sequence[Factors], states: int, descending: bool) -> path.Recipe:
    lanes = (
        256 if states <= 8 else 64 if states <= 512 else max((1 << 15) >> states.bit_length(), 1)
    )
    book = _TermBook()
    links = [link for each in factors for link in book.links(each)]
    terms = np.concatenate(book.terms)
    numbers = np.concatenate(book.numbers, out=aligned_zeros(sum(map(len, book.numbers))))

    def make() -> Dense:
        field, columns = aligned_zeros(lanes * states), aligned_zeros((states, lanes))
        integers, floats = np.zeros((2, lanes), np.int64), aligned_zeros((3, lanes))
        count = np.zeros(1, np.int64)
        return Dense(descending, terms, numbers, count, field, columns, *integers, *floats)

    slot_cost = 2 + states / 4 + WAITING * (len(numbers) > 16 * FITS_IN_CACHE)
    return path.Recipe(links, lanes, (np.float64, np.int32), slot_cost, lambda plan: make)


class _TermBook:
    """Collects terms and their numbers, sharing them among factors with the same tables."""

    def __init__(self) -> None:
        self.terms, self.numbers = [np.empty(0, TERM)], [np.empty(0)]
        self._term_count = self._number_count = 0
        self._known: dict[Hashable, list[int]] = {}

    def links(self, factors: Factors) -> list[Link]:
        which = 0 if factors.which is None else factors.which
        fixed = np.zeros((), np.int32) if factors.observed is None else factors.observed
        links = []
        for place in range(factors.scopes.arity):
            source = factors.formula or factors.tables.ctypes.data  # type: ignore[union-attr]
            key = source, place, *map(id, factors.axes)
            if key not in self._known:
                enter = self._enter_formula if factors.formula else self._enter_tables
                self._known[key] = enter(factors, place)
            details = tuple(np.asarray(first + which) for first in self._known[key])
            links.append(Link(factors.scopes, place, np.asarray(factors.scale), details, fixed))
        return links

    def _enter_formula(self, factors: Factors, place: int) -> list[int]:
        assert factors.formula is not None
        kind, cap = factors.formula
        own, other = factors.axes[place], factors.axes[1 - place]
        if kind == formula.POTTS and cap >= 1 and np.array_equal(own, other):
            kind = MATCH if len(np.unique(own)) == len(own) else kind
        start = self._store(np.concatenate([own, other]))
        return [self._enter(records(TERM, kind, 0, start, cap))]

    def _enter_tables(self, factors: Factors, place: int) -> list[int]:
        assert factors.tables is not None
        memory.require(factors.tables.nbytes * 3, "arranging the tables for a sweep")
        tables = np.moveaxis(factors.tables, place + 1, -1)
        shape, flat = tables.shape[1:], tables.reshape(len(tables), -1)
        lowest = flat.min(axis=1, keepdims=True)  # a large constant would swamp other cliques
        start = self._store((flat - np.where(lowest < np.inf, lowest, 0)).reshape(-1))
        starts = start + np.arange(len(tables)) * flat.shape[1]
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape) - 1)] or [0]
        kinds = [CARRY] * (len(strides) - 1) + [ROW]
        pairs = zip(kinds, strides, strict=True)
        return [self._enter(records(TERM, kind, stride, starts, 0)) for kind, stride in pairs]

    def _enter(self, terms: Array) -> int:
        self.terms.append(terms)
        self._term_count += len(terms)
        return self._term_count - len(terms)

    def _store(self, numbers: Floats) -> int:
        self.numbers.append(numbers)
        self._number_count += len(numbers)
        return self._number_count - len(numbers)


@implements(path.begin, Dense)
def _begin(self: Dense, states: int, cell: int, current: Ints) -> None:
    self.states[0] = states
    for entry in range(len(current) * states):
        self.field[entry] = 0.0
    for lane in range(len(current)):
        self.current[lane] = max(current[lane], 0)
        self.magnitude[lane] = 0.0


@helper
def _request_row(self: Dense, seen: Ints, terms: Array, lane: int) -> None:
    term = self.terms[np.uint32(terms[lane])]
    row = term.start + self.carried[lane] + term.stride * seen[lane]
    prefetch(self.numbers, row)
    prefetch(self.numbers, row + self.states[0] - 1)  # the processor foresees a longer row


@implements(path.add, Dense)
def _add(self: Dense, number: int, fixed: bool, seen: Ints, weights: Array, terms: Array) -> None:
    states = self.states[0]
    ahead = AHEAD if len(self.numbers) > FITS_IN_CACHE else 0
    for lane in range(min(ahead, len(seen))):
        _request_row(self, seen, terms, lane)
    for lane in range(len(seen)):
        if ahead and lane + ahead < len(seen):
            _request_row(self, seen, terms, lane + ahead)
        other, weight = seen[lane], weights[lane]
        if other == ABSENT:
            continue
        term, field = self.terms[np.uint32(terms[lane])], stretch(self.field, lane * states, states)
        if term.kind == ROW:
            start = term.start + self.carried[lane] + term.stride * other
            row = stretch(self.numbers, start, states)
            self.carried[lane] = 0
            for state in range(states):
                field[state] += weight * row[state]
        elif term.kind == MATCH:
            field[other] -= weight
        elif term.kind == CARRY:
            self.carried[lane] += term.stride * other
        else:
            coordinates = self.numbers[term.start :]
            kind, cap, theirs = term.kind, term.cap, coordinates[states + other]
            for state in range(states):
                field[state] += weight * _evaluate(kind, cap, coordinates[state], theirs)
        if self.descending:
            self.magnitude[lane] = max(self.magnitude[lane], abs(field[self.current[lane]]))


@implements(path.draw, Dense)
def _draw(self: Dense, slots: int, beta: float, bits: Array, chosen: Ints) -> None:
    states, lanes = self.states[0], len(chosen)
    lowest, total = self.lowest, self.threshold
    for lane in range(lanes):
        lowest[lane], total[lane], chosen[lane] = np.inf, 0.0, 0
    for state in range(states):
        column, strided = self.columns[state], self.field[state:]
        for lane in range(lanes):
            column[lane] = strided[np.uint64(lane * states)]
        for lane in range(lanes):
            lowest[lane] = lesser(lowest[lane], column[lane])
    for state in range(states):
        column = self.columns[state]
        for lane in range(lanes):
            total[lane] += decay(beta * (column[lane] - lowest[lane]))
            column[lane] = total[lane]
            interleave()
    for lane in range(lanes):
        self.threshold[lane] = total[lane] * uniform(bits[lane])
    for state in range(states - 1):  # a weight of 0 adds nothing, so it is never the one to pass
        column = self.columns[state]
        for lane in range(lanes):
            chosen[lane] += column[lane] <= self.threshold[lane]


@implements(path.descend, Dense)
def _descend(self: Dense, slots: int, current: Ints, chosen: Ints, gains: Floats) -> None:
    states = self.states[0]
    for lane in range(len(chosen)):
        field = self.field[lane * states :]
        now = field[self.current[lane]]
        tolerance = path.ROUNDING * self.magnitude[lane] if now < np.inf else 0.0
        best, to_beat = self.current[lane], now - tolerance
        for state in range(states):
            if field[state] < to_beat:
                best, to_beat = state, field[state] - tolerance
        chosen[lane], gains[lane] = best, now - field[best]
