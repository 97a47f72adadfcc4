"""Cliques as arrays over variable indices and state positions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgm import memory
from pgm.arrays import Array, Floats, Ints, chunks, frozen, repeated
from pgm.network.formula import Formula
from pgm.network.potential import Potential
from pgm.network.scopes import Scopes


@dataclass(frozen=True, eq=False)
class Factors:
    """Cliques of one shape. Clique c has the energy `scale[c] * tables[which[c]][positions]`.

    An observation acts as one more variable, last in the scope, that never changes. A table that
    forbids a state is never scaled by zero or less, so the product is never NaN.
    """

    scopes: Scopes
    axes: tuple[Array, ...]  # the values along each axis of a table; floats for a formula
    tables: Floats | None  # stacked along a first axis; None if there is a formula
    formula: Formula | None
    scale: Floats  # one number, or one for each clique
    which: Ints | None = None  # None if all cliques share table 0
    observed: Ints | None = None  # each clique's position on the last axis
    potentials: tuple[Potential, ...] = ()  # the origin of all the tables, or of each

    @cached_property
    def count(self) -> int:
        return len(self.scopes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def table_shape(self) -> tuple[int, ...]:
        """That of one clique's table, which has no axis for the observation."""
        return self.shape[: self.scopes.arity]

    @property
    def entries(self) -> int:
        """How many there would be if each clique had a table of its own."""
        return self.count * math.prod(self.table_shape)

    @property
    def scales(self) -> Floats:
        """One for each clique."""
        return repeated(self.scale, self.count)

    @cached_property
    def hard(self) -> bool:
        """Whether any state is forbidden."""
        return self.tables is not None and bool(self.tables.max() == np.inf)

    @cached_property
    def magnitude(self) -> float:
        """No finite energy, before scaling, is larger than this in size."""
        if self.formula is None:
            assert self.tables is not None
            finite = self.tables[self.tables < np.inf] if self.hard else self.tables
            return float(max(finite.max(initial=0), -finite.min(initial=0)))
        first, second = (np.array([axis.min(), axis.max()]) for axis in self.axes)
        with np.errstate(over="ignore"):
            return float(np.abs(self.formula(first[:, None], second)).max())

    def energy(self, positions: Ints) -> float:
        """The sum of the cliques' energies, given every variable's position."""
        places, scale = self.scopes.take(positions), self.scales
        total = 0.0
        for part in chunks(self.count):
            total += (scale[part] * self.unscaled(tuple(p[part] for p in places), part)).sum()
        return float(total)

    def unscaled(self, places: tuple[Array, ...], cliques: Ints | slice = slice(None)) -> Floats:
        """The energies of some cliques, before scaling, at positions that broadcast with them."""
        if self.observed is not None:
            places = (*places, self.observed[cliques])
        if self.formula is not None:
            values = (axis.take(place) for axis, place in zip(self.axes, places, strict=True))
            return np.asarray(self.formula(*values))
        assert self.tables is not None
        entry: Array = np.asarray(0 if self.which is None else self.which[cliques])
        narrow = np.int32 if self.tables.size < 1 << 31 else np.int64
        for place, size in zip(places, self.shape, strict=True):
            entry = np.add(entry * size, place, dtype=narrow)
        energies = self.tables.reshape(-1).take(entry)
        return energies if places else np.broadcast_to(energies, self.count)[cliques]

    def table(self, clique: int) -> Floats:
        """One clique's energies before scaling, with an axis for each of its variables."""
        shape = self.table_shape
        memory.require(math.prod(shape) * 24, f"a table of shape {shape}")
        places = np.indices(shape, sparse=True)
        return self.unscaled(tuple(places), np.array([clique])).reshape(shape)

    def scaled(self, cliques: Ints) -> Floats:
        """Some cliques' own tables of energies, stacked."""
        shape = self.table_shape
        memory.require(len(cliques) * math.prod(shape) * 24, f"a table of shape {shape}")
        numbers = cliques.reshape(-1, *[1] * len(shape))
        energies = self.unscaled(tuple(np.indices(shape, sparse=True)), numbers)
        return self.scales[numbers] * energies

    def stacks(self) -> Iterator[tuple[Ints, Floats]]:
        """The scopes and `scaled` tables of all the cliques, a few at a time."""
        rows, numbers = self.scopes.rows, np.arange(self.count)
        for part in chunks(self.count, math.prod(self.table_shape)):
            yield rows[part], self.scaled(numbers[part])

    def tabulated(self) -> "Factors":
        """The same cliques, with a table in place of a formula."""
        if self.formula is None:
            return self
        memory.require(math.prod(self.shape) * 24, f"a table of shape {self.shape}")
        tables = self.formula(self.axes[0][:, None], self.axes[1])[None]
        return replace(self, tables=frozen(tables), formula=None)
