"""Check declared cliques against a network's variables, and turn them into `Factors`."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgm.arrays import Array, Floats, Ints, brief, chunks, equal_rows, frozen
from pgm.errors import InvalidInput
from pgm.network.cliques import Clique, CliqueBatch, Part
from pgm.network.factors import Factors
from pgm.network.formula import POTTS
from pgm.network.potential import Potential
from pgm.network.scopes import Rows, Scopes, Stencil
from pgm.network.states import Domain, States

LARGEST_ENERGY = 1e290  # leaves room to add up any number of them
SMALL_TABLE = 16  # up to so many entries, a table is quicker to read than a formula


class Binder:
    """Binds cliques to one network's states, tabulating each potential once."""

    def __init__(self, states: States) -> None:
        self._states = states
        self._tables: dict[Hashable, Floats] = {}

    def singles(self, cliques: Sequence[Clique]) -> list[Factors]:
        """Stack the cliques whose variables have the same states."""
        groups: dict[Hashable, list[tuple[Clique, list[int]]]] = defaultdict(list)
        domain_of = self._states.domain_of.tolist() if len(self._states.domains) > 1 else None
        find = self._states.variables.find
        for clique in cliques:
            row = list(map(find, clique.variables))
            if None in row:
                with _blaming(clique.variables):
                    self._states.variables.indices(clique.variables)
            domains = len(row) if domain_of is None else tuple(domain_of[i] for i in row)
            groups[domains, clique.potential.formula].append((clique, row))  # type: ignore[arg-type]
        return [self._stack(*zip(*group, strict=True)) for group in groups.values()]

    def _stack(self, cliques: Sequence[Clique], rows: Sequence[list[int]]) -> Factors:
        scopes = Rows(frozen(np.array(rows, np.int32)))
        scale = np.array([clique.scale for clique in cliques])
        first_use: dict[Potential, Clique] = {}
        for clique in cliques:
            first_use.setdefault(clique.potential, clique)
        with _blaming(cliques[0].variables):
            factors = self._factors(cliques[0].potential, Part(scopes, scale, None))
        stacked: dict[str, Any] = {}
        if len(first_use) > 1 and factors.tables is not None:
            domains, tables = [self._states.domain(index) for index in rows[0]], []
            try:
                for potential in first_use:
                    tables.append(self._table(potential, domains, factors.axes))
            except InvalidInput:
                with _blaming(first_use[potential].variables):
                    raise
            number = {potential: index for index, potential in enumerate(first_use)}
            which = np.array([number[clique.potential] for clique in cliques])
            stacked = {"tables": frozen(np.array(tables)), "which": which}
        return self._safely_scaled(replace(factors, potentials=tuple(first_use), **stacked))

    def batch(self, batch: CliqueBatch) -> list[Factors]:
        """One `Factors` for each direction of a grid, or each combination of states."""
        return [self._safely_scaled(_turned_where_wrapped(each)) for each in self.declared(batch)]

    def declared(self, batch: CliqueBatch) -> Iterator[Factors]:
        """`batch`, with just the declared tables and scales. A stencil's pair may be reversed."""
        variables = self._states.variables
        renumber = None if batch.names == variables else variables.indices(batch.names)
        for part in batch.parts:
            if renumber is not None:
                part = part._replace(scopes=Rows(renumber[in_edge_direction(part.scopes)]))
            for alike in self._by_domain(part):
                try:
                    factors = self._factors(batch.potential, alike)
                except InvalidInput:
                    with _blaming(tuple(variables[index] for index in alike.scopes.rows[0])):
                        raise
                yield factors

    def _by_domain(self, part: Part) -> Iterator[Part]:
        if len(self._states.domains) == 1 or part.scopes.arity == 0:
            yield part
            return
        rows = in_edge_direction(part.scopes)
        for chosen in equal_rows(self._states.domain_of[rows]):
            rest = (each if each is None or not each.ndim else each[chosen] for each in part[1:])
            yield Part(Rows(rows[chosen]), *rest)  # type: ignore[arg-type]

    def _factors(self, potential: Potential, part: Part) -> Factors:
        first = part.scopes.rows[0] if isinstance(part.scopes, Rows) else (0, 0)
        domains = [self._states.domain(index) for index in first]
        axes, observed = [domain.array for domain in domains], None
        if part.observed is not None:
            axis, observed = _observation_axis(potential, domains[0], part.observed)
            axes.append(axis)
        formula, tables = potential.formula, None
        if formula is not None:
            coordinates = _coordinates(potential, axes)
            if len(axes[0]) * len(axes[1]) > SMALL_TABLE:
                axes = coordinates
            else:
                tables = formula(coordinates[0][:, None], coordinates[1])
                formula = None
        elif observed is None:
            tables = self._table(potential, domains, axes)
        else:
            tables = potential.energies_over(axes)
        if tables is not None:
            tables = frozen(tables.reshape(-1, *map(len, axes)))
        return Factors(
            part.scopes,
            tuple(axes),
            tables,
            formula,
            part.scale,
            part.which,
            observed,
            (potential,),
        )

    def _table(self, potential: Potential, domains: list[Domain], axes: Sequence[Array]) -> Floats:
        if potential.is_table:
            return potential.energies_over(axes)
        if (key := (potential, *domains)) not in self._tables:
            self._tables[key] = potential.energies_over(axes)
        return self._tables[key]

    def _safely_scaled(self, factors: Factors) -> Factors:
        """Refuse scales that make no sense, and keep forbidden states forbidden at scale 0."""
        lowest, highest = float(factors.scale.min()), float(factors.scale.max())
        if not max(-lowest, highest, 1e-300) * factors.magnitude <= LARGEST_ENERGY:
            raise InvalidInput(f"a finite energy, once scaled, cannot pass {LARGEST_ENERGY:g}")
        if lowest > 0 or not factors.hard:
            return factors
        assert factors.tables is not None
        forbids = np.isinf(factors.tables)
        which = np.zeros(factors.count, int) if factors.which is None else factors.which
        hard = forbids.reshape(len(forbids), -1).max(axis=1)[which]
        reversed_ = np.flatnonzero(hard & (factors.scale < 0))
        if len(reversed_):
            names = tuple(self._states.variables[i] for i in factors.scopes.rows[reversed_[0]])
            with _blaming(names):
                raise InvalidInput("a negative scale cannot apply to a forbidden state")
        off = hard & (factors.scale == 0)
        tables = np.concatenate([factors.tables, np.where(forbids, np.inf, 0.0)])
        return replace(
            factors,
            tables=frozen(tables),
            which=which + off * len(forbids),
            scale=np.where(off, 1.0, factors.scale),
        )


@contextlib.contextmanager
def _blaming(names: tuple[Hashable, ...]) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"the clique on {brief(names)}: {error}") from error.__cause__


def in_edge_direction(scopes: Scopes) -> Ints:
    """`graph.edges` lists the earlier node first, even across a periodic border."""
    rows = scopes.rows
    return np.sort(rows, axis=1) if isinstance(scopes, Stencil) and any(scopes.periodic) else rows


def _turned_where_wrapped(factors: Factors) -> Factors:
    """Transpose the table of each pair that a stencil takes against the direction of its edge."""
    scopes, tables = factors.scopes, factors.tables
    if not (isinstance(scopes, Stencil) and any(scopes.periodic)) or tables is None:
        return factors
    turned = tables.swapaxes(1, 2)
    if np.array_equal(tables, turned):
        return factors
    source, target = scopes.rows.T
    which = (0 if factors.which is None else factors.which) + (source > target) * len(tables)
    return replace(factors, tables=frozen(np.concatenate([tables, turned])), which=which)


def _coordinates(potential: Potential, axes: Sequence[Array]) -> list[Array]:
    """The floats that a formula computes with. For Potts, equal values get equal numbers."""
    assert potential.formula is not None
    if len(axes) != 2:
        raise InvalidInput(f"{potential!r} takes 2 arguments, not {len(axes)}")
    if all(axis.dtype.kind in "biuf" for axis in axes):
        if not np.isfinite(axes[1]).all():
            raise InvalidInput(f"an infinite observation is outside {potential!r}")
        floats = [axis.astype(np.float64) for axis in axes]
        # From 2^53 on, different labels can round to one float.
        if potential.formula.kind != POTTS or all(
            -(2**53) < f.min() <= f.max() < 2**53 for f in floats
        ):
            return floats
    elif potential.formula.kind != POTTS:
        raise InvalidInput(f"{potential!r} needs states and observations that are numbers")
    number: dict[Hashable, float] = {}
    return [np.array([number.setdefault(v, len(number)) for v in a.tolist()], float) for a in axes]


def _observation_axis(potential: Potential, states: Domain, values: Array) -> tuple[Array, Ints]:
    """The values along the potential's last axis, and each observation's position on it."""
    if potential.is_table:
        columns = potential.energy.shape[-1] if potential.energy.ndim else 1
        named = not any(isinstance(state, int | float) for state in states.values)
        same_kind = not (named and values.dtype.kind in "biuf")
        domain = states if same_kind and columns == len(states) else Domain(columns)
        positions = domain.positions(values)
        if positions.min() < 0:
            raise InvalidInput(
                f"the observation {brief(values[positions.argmin()])} is outside the potential, "
                f"whose columns stand for {brief(domain.values)}"
            )
        return domain.array, positions
    if values.dtype.kind == "f" and potential.formula is not None:
        return values, np.arange(len(values), dtype=np.int32)
    distinct = _distinct(values)
    return distinct.array, distinct.positions(values)


def _distinct(values: Array) -> Domain:
    if values.dtype.kind in "biu":
        low, high = int(values.min()), int(values.max())
        if high - low < max(len(values), 1 << 16) and high < 1 << 62:  # spares a sort
            present = np.zeros(high - low + 1, bool)
            for part in chunks(len(values)):
                present[np.subtract(values[part], low, dtype=int, casting="unsafe")] = True
            return Domain(np.flatnonzero(present) + low)
    try:
        return Domain(
            dict.fromkeys(values.tolist()) if values.dtype == object else np.unique(values)
        )
    except (InvalidInput, TypeError):
        raise InvalidInput("an observation must be finite and hashable") from None
