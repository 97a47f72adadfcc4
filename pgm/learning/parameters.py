"""A network's energies as a linear function of one vector of parameters, θ."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Array, Bools, Floats, Ints, brief
from pgm.errors import InvalidInput
from pgm.files.tabulated import key_of
from pgm.learning.kernels.layout import Group, Shape, lay_out
from pgm.learning.observations import require_recurring, with_distinct_observations
from pgm.learning.sums import sums_by
from pgm.learning.ties import (
    EACH_SCALE,
    FIXED,
    SCALES,
    TABLES,
    Family,
    Ties,
    is_off,
    multiplied,
    rescaled,
    scales_of,
)
from pgm.network.binding import Binder, in_edge_direction
from pgm.network.cliques import CliqueBatch
from pgm.network.factors import Factors
from pgm.network.network import MarkovNetwork

MOST_STATES = (1 << 15) - 1
NONE = -1  # the parameter of an entry that is not learned
FAINT = 1e-300  # in place of a scale of 0, which times a forbidden state would be NaN


class Numbering:
    """Where each owner's parameters are in θ: in a range, or for a function, by state values."""

    def __init__(self) -> None:
        self.count = 0
        self.ranges: dict[Hashable, Ints] = {}
        self.by_values: dict[Hashable, dict[tuple[Hashable, ...], int]] = defaultdict(dict)

    def block(self, owner: Hashable, shape: Shape) -> Ints:
        if owner not in self.ranges:
            self.ranges[owner] = self.count + np.arange(np.prod(shape, dtype=int)).reshape(shape)
            self.count += self.ranges[owner].size
        if self.ranges[owner].shape != shape:
            raise InvalidInput(
                "the networks must be declared alike: one has parameters of shape "
                f"{self.ranges[owner].shape} where another has {shape}"
            )
        return self.ranges[owner]

    def at_values(self, owner: Hashable, axes: Sequence[Array], allowed: Bools) -> Ints:
        known, numbers = self.by_values[owner], []
        combinations = itertools.product(*(axis.tolist() for axis in axes))
        for values, learned in zip(combinations, allowed.flat, strict=True):
            numbers.append(known.setdefault(values, self.count) if learned else NONE)
            self.count += numbers[-1] == self.count
        return np.array(numbers)


class _Tables(NamedTuple):
    """Stacked tables. An entry's energy is `constants + coefficients * θ[numbers]`."""

    numbers: Ints
    constants: Floats
    coefficients: Floats
    declared: Floats  # the parameter's value in the network as it was given
    steps: Floats  # about how far the coefficient is from the mean of those around it
    bounds: Floats  # the least that the parameter may be


class Parameters:
    """One or more networks side by side, with their tables in one flat array of energies.

    A learned scale is moved into a copy of its table, so each method of learning needs only the
    gradient with respect to the energies. Evidence is left out, and the temperature is folded in.
    """

    def __init__(self, nets: Sequence[MarkovNetwork], ties: Ties | None = None) -> None:
        """With no `ties`, nothing is learned."""
        self.numbering = Numbering()
        self.rounded = False  # whether observations had to be rounded
        self._tables: dict[Shape, list[_Tables]] = defaultdict(list)
        self._counts: dict[Shape, int] = defaultdict(int)
        self._firsts: dict[Hashable, int] = {}
        groups: dict[Shape, list[Group]] = defaultdict(list)
        first_variable = 0
        for net in nets:
            if net.states.most > MOST_STATES:
                raise InvalidInput(f"learning takes variables of at most {MOST_STATES:,} states")
            binder = Binder(net.states)
            for family in (ties or Ties(net, SCALES, ())).families(net):
                family = family if ties else family._replace(learns=FIXED, owner=FIXED)
                for factors in binder.declared(self._to_bind(family)):
                    members, tables, scales = self._group(family, factors)
                    scales = np.where(scales == 0, FAINT, scales / net.temperature)
                    shape = factors.table_shape
                    groups[shape].append(Group(members + first_variable, tables, scales))
            first_variable += len(net.variables)
        sizes = np.concatenate([net.states.sizes for net in nets])
        self.layout = lay_out(sizes, groups, self._counts)
        stacks = [each for shape in groups for each in self._tables[shape]]
        self._entries = _Tables._make(
            np.concatenate([np.empty(0, dtype), *(each[at].reshape(-1) for each in stacks)])
            for at, dtype in enumerate("qddddd")
        )
        del self._tables
        self.size = len(self._entries.numbers)  # of the energies
        self.forbidden = np.isinf(self._entries.constants)
        self.declared = self._per_parameter(self._entries.declared, 0.0)
        self.bounds = self._per_parameter(self._entries.bounds, -np.inf)

    def __len__(self) -> int:
        return self.numbering.count

    def energies(self, theta: Floats) -> Floats:
        entries = self._entries
        values: Floats = np.append(theta, 0.0)[entries.numbers]
        return entries.constants + entries.coefficients * values

    def gradient(self, slopes: Floats) -> Floats:
        """From the gradient with respect to the energies."""
        return self.summed(slopes * self._entries.coefficients)

    def curvature(self, squares: Floats) -> Floats:
        """Roughly, from how often each entry occurs, weighted by its clique's scale squared."""
        return self.summed(squares * self._entries.steps**2)

    def summed(self, per_entry: Floats) -> Floats:
        """The sum over each parameter's entries."""
        return sums_by(self._entries.numbers + 1, per_entry, len(self) + 1)[1:]

    def _per_parameter(self, per_entry: Floats, default: float) -> Floats:
        values, said = np.full(len(self) + 1, default), per_entry != default
        values[self._entries.numbers[said]] = per_entry[said]
        return values[:-1]

    def _to_bind(self, family: Family) -> CliqueBatch:
        """The batch with the scales that multiply its parameters, or with their numbers."""
        if family.learns == EACH_SCALE:
            numbers = self.numbering.block(family.owner, (len(family.batch),))
            return rescaled(family.batch, numbers.astype(float))
        if family.learns == SCALES:
            self.numbering.block(family.owner, ())
            return multiplied(family.batch, 1.0)
        return family.batch

    def _group(self, family: Family, factors: Factors) -> Group:
        arity, potential = factors.scopes.arity, family.batch.potential
        if factors.observed is not None and family.learns == TABLES and not potential.is_table:
            require_recurring(potential, factors)
        if factors.observed is not None and factors.formula is not None:
            factors, rounded = with_distinct_observations(factors)
            self.rounded |= rounded
        tables = np.zeros(factors.count, np.int64) if factors.which is None else factors.which
        if factors.observed is not None:
            tables = tables * factors.shape[-1] + factors.observed
        members, shape = in_edge_direction(factors.scopes), factors.table_shape
        scales = factors.scales
        if family.learns == EACH_SCALE:
            _require_room(factors.count, shape)
            numbers = scales.astype(int).reshape(-1, *[1] * arity)
            declared = scales_of(family.batch)[numbers - self.numbering.ranges[family.owner][0]]
            stack = _scaled(_by_observation(factors)[tables], numbers, declared)
            return Group(members, self._add(stack) + np.arange(factors.count), np.ones(len(scales)))
        axes = None if potential.is_table else key_of(factors.axes)
        key = family.owner, potential.formula or potential, arity, axes
        if key not in self._firsts:
            _require_room(1 if factors.tables is None else len(factors.tables), factors.shape)
            self._firsts[key] = self._add(self._stack(family, factors))
        return Group(members, self._firsts[key] + tables, scales)

    def _stack(self, family: Family, factors: Factors) -> _Tables:
        tables, potential = _by_observation(factors), family.batch.potential
        if family.learns == FIXED:
            return _Tables(NONE, tables, 0.0, 0.0, 0.0, -np.inf)  # type: ignore[arg-type]
        if family.learns == SCALES:
            return _scaled(tables, self.numbering.ranges[family.owner], not is_off(family.batch))
        if potential.is_table:
            numbers = self.numbering.block(family.owner, potential.energy.shape)
        else:
            assert factors.tables is not None
            finite = np.isfinite(factors.tables)
            numbers = self.numbering.at_values(family.owner, factors.axes, finite)
        stacked: Array = numbers.reshape(-1, *factors.shape)
        numbers = _by_observation(replace(factors, tables=stacked))
        allowed = tables < np.inf
        declared = np.where(allowed, tables, 0.0)
        return _Tables(numbers, tables - declared, allowed, declared, allowed, -np.inf)  # type: ignore[arg-type]

    def _add(self, stack: _Tables) -> int:
        """Store tables, and return the first one's number among those of its shape."""
        shape = stack.constants.shape[1:]
        self._tables[shape].append(_Tables(*np.broadcast_arrays(*stack)))
        self._counts[shape] += len(stack.constants)
        return self._counts[shape] - len(stack.constants)


def _by_observation(factors: Factors) -> Array:
    """The tables, with one for each observation in place of that last axis."""
    tables = factors.tabulated().tables
    assert tables is not None
    if factors.observed is None:
        return tables
    return np.moveaxis(tables, -1, 1).reshape(-1, *factors.shape[:-1])


def _scaled(tables: Floats, numbers: Ints, declared: Floats | bool) -> _Tables:
    forbidden = np.isinf(tables)
    finite, steps = np.where(forbidden, 0.0, tables), np.zeros(tables.shape)
    for axis in range(1, tables.ndim):
        gaps, along = np.abs(np.diff(finite, axis=axis)) / 2, (slice(None),) * axis
        for side in (slice(1, None), slice(-1)):
            np.maximum(steps[*along, side], gaps, out=steps[*along, side])
    bounds = np.where(forbidden, 0.0, -np.inf)  # a negative scale cannot apply to them
    return _Tables(numbers, tables - finite, finite, np.asarray(declared, float), steps, bounds)


def _require_room(count: int, shape: Shape) -> None:
    size = 160.0 * count * np.prod(shape, dtype=float)
    memory.require(size, f"learning {count:,} tables of shape {brief(shape)}")
