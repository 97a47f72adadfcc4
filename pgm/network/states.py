"""State values, which users speak in, and positions, which engines compute with."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pgm import memory
from pgm.arrays import (
    Array,
    Ints,
    brief,
    frozen,
    in_order,
    look_up,
    position_type,
    repeated,
    whole_number,
)
from pgm.errors import InvalidInput, TooLarge
from pgm.network.variables import Names, Variables

MOST_STATES = 1 << 24
MISSING = -1


class Domain:
    """The states of one variable."""

    def __init__(self, states: Any) -> None:
        self.values: Sequence[Any]
        if isinstance(states, int | np.integer):
            self.values = range(whole_number(states, "a number of states", 1))
        else:
            self.values = states if isinstance(states, range) else _plain(states)
        if not self.values:
            raise InvalidInput("a variable needs at least one state")
        if len(self.values[: MOST_STATES + 1]) > MOST_STATES:
            raise TooLarge(f"a variable has at most {MOST_STATES:,} states, not {brief(states)}")
        if not isinstance(self.values, range) and len(self._position) < len(self.values):
            raise InvalidInput(f"the states {brief(states)} are not distinct")
        self.array = frozen(_as_array(self.values))
        self.numeric = self.array.dtype.kind in "bif"
        if self.array.dtype.kind == "f" and not np.isfinite(self.array).all():
            raise InvalidInput(f"the states {brief(states)} are not all finite")

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _position(self) -> dict[Hashable, int]:
        try:
            return {value: position for position, value in enumerate(self.values)}
        except TypeError as error:
            raise InvalidInput(f"states must be hashable: {error}") from None

    def position(self, value: Any) -> int:
        """Where `value` stands among the states, or `MISSING`."""
        try:
            return self._position.get(value, MISSING)
        except TypeError:
            return MISSING

    def positions(self, values: Array) -> Ints:
        """`position` for each item of a flat array."""
        dtype = position_type(len(self))
        if not (self.numeric and values.dtype.kind in "biuf" and values.size):
            return np.fromiter(map(self.position, values.tolist()), dtype, len(values))
        if values.dtype.kind != "f" and self.array.dtype.kind != "f":
            low, high = int(values.min()), int(values.max())
            if high - low < len(values) and high < 1 << 62:  # look each distinct value up once
                return look_up(self._search(np.arange(low, high + 1)).astype(dtype), values, low)
        return self._search(values).astype(dtype)

    def _search(self, values: Array) -> Ints:
        order = np.argsort(self.array, kind="stable")
        nearest = order.take(np.searchsorted(self.array[order], values), mode="clip")
        return np.where(self.array[nearest] == values, nearest, MISSING)


def _plain(states: Any) -> tuple[Any, ...]:
    values = in_order(states, "states, unless they are a count,")
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


def _as_array(values: Sequence[Any]) -> Array:
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    kinds = set(map(type, values))
    if kinds in ({bool}, {str}) or (kinds <= {int, float} and max(map(abs, values)) < 1 << 63):
        return np.array(values)
    return np.fromiter(values, object, len(values))


class States(Mapping[Any, tuple[Any, ...]]):
    """Maps each variable to its states. Variables with equal states share one `Domain`."""

    def __init__(self, variables: Variables, domains: Sequence[Domain], domain_of: Ints) -> None:
        self.variables = variables
        self.domains = tuple(domains)
        self.domain_of = frozen(domain_of)
        counts = np.array([len(domain) for domain in domains], np.int64)
        self.most = int(counts.max(initial=1))
        self.sizes: Ints = repeated(
            counts[0] if len(domains) == 1 else counts[domain_of], len(variables)
        )

    @classmethod
    def shared(cls, variables: Variables, states: Any) -> "States":
        """The same states for every variable."""
        return cls(variables, [Domain(states)], repeated(np.int32(0), len(variables)))

    @classmethod
    def listed(cls, variables: Variables, states: Mapping[Any, Any]) -> "States":
        """Each variable's own states."""
        known: dict[Hashable, int] = {}
        domains: list[Domain] = []
        domain_of = np.empty(len(variables), np.int32)
        for index, name in enumerate(variables):
            if name not in states:
                raise InvalidInput(f"no states are given for variable {brief(name)}")
            try:
                own = states[name]
                own = own if isinstance(own, int | np.integer | range) else _plain(own)
                key = repr(own), own  # the repr tells 1 from 1.0 and True
                if key not in known:
                    domains.append(Domain(own))
                domain_of[index] = known.setdefault(key, len(domains) - 1)
            except (InvalidInput, TypeError) as error:
                raise InvalidInput(f"variable {brief(name)}: {error}") from None
        return cls(variables, domains, domain_of)

    def subset(self, indices: Ints) -> "States":
        """The states of some of the variables."""
        names = Names(tuple(self.variables[index] for index in indices.tolist()))
        return States(names, self.domains, self.domain_of[indices])

    def domain(self, index: int) -> Domain:
        return self.domains[int(self.domain_of[index])]

    def encode(self, state: Any, what: str) -> tuple[Ints, Ints]:
        """The indices of the variables that a mapping or array sets, and their positions."""
        if isinstance(state, Mapping) and getattr(state, "variables", None) != self.variables:
            indices = self.variables.indices(state)
            values = np.fromiter(state.values(), object, len(state))
        else:
            array = self._as_array(state.array if isinstance(state, Mapping) else state, what)  # type: ignore[attr-defined]
            values = self.variables.flatten(array, what)
            indices = np.arange(len(values), dtype=np.int32)
            if np.ma.is_masked(values):
                indices = indices[~np.ma.getmaskarray(values)]
            values = np.ma.compressed(values) if np.ma.isMaskedArray(values) else values
        return indices, self._positions(indices, values, what)

    def _as_array(self, state: Any, what: str) -> Array:
        if isinstance(state, np.ndarray):
            return state
        if isinstance(state, list | tuple) and len(self.variables.shape) == 1:
            return np.fromiter(state, object, len(state))  # keeps tuples and mixed kinds whole
        try:
            return np.asarray(state, None if self.numeric else object)
        except ValueError:
            raise InvalidInput(f"{what} is not a regular array: {brief(state)}") from None

    def _positions(self, indices: Ints, values: Array, what: str) -> Ints:
        if len(self.domains) == 1:
            positions = self.domains[0].positions(values)
        else:
            found = map(Domain.position, map(self.domain, indices.tolist()), values.tolist())
            positions = np.fromiter(found, position_type(self.most), len(values))
        if positions.min(initial=0) == MISSING:
            wrong = int(positions.argmin())
            name, states = self.variables[indices[wrong]], self.domain(indices[wrong]).values
            raise InvalidInput(
                f"{what} gives variable {brief(name)} the unknown state {brief(values[wrong])}; "
                f"its states are {brief(states)}"
            )
        return positions

    def decode(self, positions: Ints, indices: Ints | slice = slice(None)) -> Array:
        """State values for positions whose last axis runs over the variables at `indices`."""
        values, starts = self._all_values
        memory.require(positions.size * (8 + values.itemsize), "the array of state values")
        if len(self.domains) > 1:
            positions = positions + starts[self.domain_of[indices]]
        return look_up(values, positions)

    @cached_property
    def _all_values(self) -> tuple[Array, Ints]:
        arrays = [domain.array for domain in self.domains] or [np.empty(0, np.int64)]
        kinds = {array.dtype.kind for array in arrays}
        mixed = len(kinds) > 1 and kinds != {"i", "f"}
        starts = np.cumsum([0, *map(len, arrays)])
        return np.concatenate(arrays, dtype=object if mixed else None), starts

    @cached_property
    def numeric(self) -> bool:
        return all(domain.numeric for domain in self.domains)

    def __getitem__(self, name: object) -> tuple[Any, ...]:
        return tuple(self.domain(self.variables.index(name)).values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        shown = [f"{name!r}: {brief(self[name])}" for name in self.variables[:8]]
        return "{" + ", ".join(shown + ["..."] * (len(self) > 8)) + "}"
