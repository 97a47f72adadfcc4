"""The exact likelihood: what a row leaves open is summed out on a junction tree.

The unknown variables of a row fall apart into *pieces* that share no clique. Each distinct piece
is solved once, and all of them in one pass, as a single network.
"""

from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, frozen, starts_of
from pgm.compiled.flat import FlatCliques
from pgm.engines.elimination import passes
from pgm.engines.elimination.blocks import new_work
from pgm.engines.elimination.greedy import Scopes
from pgm.engines.elimination.job import COMFORTABLE, PER_ENTRY, PER_NODE
from pgm.engines.elimination.ordering import find_order
from pgm.engines.elimination.reduced import Reduced
from pgm.engines.elimination.schedule import schedule
from pgm.engines.elimination.tree import grow
from pgm.errors import InvalidInput, TooLarge
from pgm.jit.threads import run_alone, stop_flag
from pgm.learning.examples import Examples
from pgm.learning.kernels.conditionals import Sites, new_scratch, sites_where
from pgm.learning.kernels.layout import Layout, slots_of
from pgm.learning.kernels.repeats import distinct, fingerprint_sites, join_sites
from pgm.learning.sums import sums_by

PER_SLOT = 1.2e-7  # rough seconds, in one evaluation
SHRINKAGE = 20  # pieces are looked for if they would be affordable at this fraction of the size


class Likelihood:
    """−ln p(data), and its gradient with respect to the energies.

    It is the free energy of the rows less that of their inputs alone. Raises `TooLarge` if one
    evaluation would take more than `seconds`.
    """

    def __init__(self, examples: Examples, seconds: float) -> None:
        self._open = FreeEnergy(examples.only_inputs(), seconds)
        self._seen = FreeEnergy(examples, seconds)
        self.seconds = self._open.seconds + self._seen.seconds

    def __call__(self, energies: Floats) -> tuple[float, Floats]:
        (seen, data), (open_, model) = self._seen(energies), self._open(energies)
        return seen - open_, data - model


class FreeEnergy:
    """−ln Σ exp(−E), over the states that agree with each row."""

    def __init__(self, examples: Examples, seconds: float) -> None:
        self._examples, self._counts = examples, examples.counts()
        self._counted = np.flatnonzero(self._counts)
        self.seconds = 1e-8 * len(self._counts)
        if examples.gaps:
            self._pieces = _pieces(examples, seconds)
            self._tree = _Tree(examples, self._pieces, seconds)
            self._weights = sums_by(self._pieces.kinds, examples.weights[self._pieces.rows])
            self.seconds += self._tree.seconds

    def __call__(self, energies: Floats) -> tuple[float, Floats]:
        """The weighted sum over the rows, and its gradient."""
        total = float((self._counts[self._counted] * energies[self._counted]).sum())
        if not self._examples.gaps:
            return total, self._counts
        by_piece = self._tree.solve(energies, descend=True)
        if by_piece.max() == np.inf:
            row = self._pieces.rows[np.argmax(self._pieces.kinds == by_piece.argmax())]
            raise InvalidInput(f"no allowed state agrees with row {row} of the data")
        expected = self._tree.expected_counts(self._weights)
        return total + float((by_piece * self._weights).sum()), self._counts + expected

    def by_row(self, energies: Floats) -> Floats:
        totals = self._examples.known_energies(energies)
        if self._examples.gaps:
            by_piece = self._tree.solve(energies, descend=False)
            totals += sums_by(self._pieces.rows, by_piece[self._pieces.kinds], len(totals))
        return totals


class _Pieces(NamedTuple):
    # [piece]
    rows: Ints
    kinds: Ints
    # [site], for one piece of each kind
    sites: Sites
    owners: Ints  # the kind
    numbers: Ints  # [variable, row]: each of those sites' number; −1 where the value is known


def _pieces(examples: Examples, seconds: float) -> _Pieces:
    layout, positions = examples.layout, examples.positions
    degrees = np.diff(layout.first_slot) + 1
    unknown = positions < 0
    shrinkage = min(SHRINKAGE, len(examples.weights))
    _require_time(PER_SLOT * (degrees @ np.count_nonzero(unknown, axis=1)) / shrinkage, seconds)
    memory.require(4 * positions.size + 64 * examples.gaps, "the missing values")
    sites, own = sites_where(unknown), np.arange(examples.gaps, dtype=np.int32)
    numbers, roots = np.full(positions.shape, -1, np.int32), own.copy()
    numbers[unknown] = own
    prints, joined = np.zeros((2, len(own)), np.uint64)
    fingerprint_sites(layout, positions, sites, True, prints, new_scratch(layout, stop_flag()))
    join_sites(layout, sites, numbers, roots, prints, joined)
    heads = np.flatnonzero(roots == own)
    firsts, kinds = distinct(joined[heads])
    kind_at = np.full(len(own), -1)
    kind_at[heads[firsts]] = np.arange(len(firsts))
    kept = np.flatnonzero(kind_at[roots] >= 0)
    _require_time(PER_SLOT * degrees[sites.variables[kept]].sum(), seconds)
    numbers[tuple(sites.take(kept))] = np.arange(len(kept))
    return _Pieces(sites.rows[heads], kinds, sites.take(kept), kind_at[roots[kept]], numbers)


class _Tree:
    """A junction tree over the pieces, which asks for the joint of every clique."""

    def __init__(self, examples: Examples, pieces: _Pieces, seconds: float) -> None:
        sizes = examples.layout.sizes[pieces.sites.variables]
        cliques = _cliques(examples.layout, examples.positions, pieces, examples.parameters.size)
        scopes = Scopes(cliques.starts.copy(), cliques.variables.copy())
        affordable = seconds / 2 / PER_ENTRY
        order = find_order(scopes, sizes, np.zeros(len(sizes), bool), _shape(examples), affordable)
        self.seconds = 2 * (order.entries * PER_ENTRY + len(sizes) * PER_NODE)
        self.seconds += PER_SLOT * len(cliques.variables) / 2
        _require_time(self.seconds if order.complete else np.inf, seconds)
        states = np.arange(sizes.max(), dtype=np.int32)
        reduced = Reduced(cliques, sizes, np.zeros_like(sizes), states)
        twice = Scopes(starts_of(np.tile(np.diff(scopes.starts), 2)), np.tile(scopes.variables, 2))
        self._tree = tree = grow(reduced, twice, order)
        self._passes, arena = schedule(tree, COMFORTABLE / 8, descend=True)
        volumes = tree.volumes[tree.first_joint : tree.first_message]
        memory.require(8 * arena + 64 * volumes.sum(), "the junction tree")
        self._work, self._heats = new_work(tree, cliques.offsets, arena), np.ones(len(tree.nodes))
        self._clique_owners = pieces.owners[cliques.variables[cliques.starts[:-1]]]
        self._node_owners = pieces.owners[tree.nodes["variable"][:-1]]
        self._joint_cliques, self._joint_entries = _entries(cliques, sizes, volumes)

    def solve(self, energies: Floats, descend: bool) -> Floats:
        """Each piece's free energy."""
        tree, work = self._tree, self._work
        tree.energies.base[:] = energies  # type: ignore[index]
        work.arena[: 1 + len(self._joint_entries)] = 0
        run_alone(self._pass, (descend,), work.stop, 1e9 * self.seconds)
        totals = sums_by(self._node_owners, work.floors[tree.first_message : -1])
        floors = work.floors[: tree.first_joint]
        return np.asarray(totals + sums_by(self._clique_owners, floors, len(totals)))

    def _pass(self, descend: bool) -> None:
        passes.find_floors(self._tree, self._work)
        for upward, steps in self._passes:
            if upward:
                passes.send_up(self._tree, self._work, steps, self._heats)
            elif descend and self._work.floors.max() < np.inf:
                passes.spread_down(self._tree, self._work, steps, self._heats)

    def expected_counts(self, weights: Floats) -> Floats:
        """How often each entry is expected in pieces of these weights, times its scale."""
        posteriors = self._work.arena[1 : 1 + len(self._joint_entries)]
        by_clique = weights[self._clique_owners] * self._tree.scales
        expected = posteriors * by_clique[self._joint_cliques]
        return sums_by(self._joint_entries, expected, len(self._tree.energies))


def _cliques(layout: Layout, positions: Ints, pieces: _Pieces, entries: int) -> FlatCliques:
    """The cliques over the pieces' sites, with the known positions moved into the offsets."""
    slots, sites = slots_of(layout, pieces.sites.variables)
    memory.require(len(slots) * 100 * layout.members.shape[1], "the cliques with missing values")
    cliques = layout.cliques[slots]
    strides = layout.strides[layout.shapes[cliques]]
    where = layout.members[cliques], pieces.sites.rows[sites, None]
    unknown = (positions[where] < 0) & (strides > 0)
    once = unknown.argmax(axis=1) == layout.places[slots]
    offsets = layout.offsets[cliques] + (strides * np.maximum(positions[where], 0)).sum(axis=1)
    listed = unknown & once[:, None]
    arrays = (
        starts_of(unknown[once].sum(axis=1)),
        pieces.numbers[where][listed],
        strides[listed],
        offsets[once],
        layout.scales[cliques[once]],
        np.zeros(entries).view(),  # written through its base
    )
    return FlatCliques._make(map(frozen, arrays))


def _entries(cliques: FlatCliques, sizes: Ints, volumes: Ints) -> tuple[Ints, Ints]:
    """The clique that each entry of the joints belongs to, and its place among the energies."""
    owners = np.arange(len(volumes)).repeat(volumes)
    rest = np.arange(len(owners)) - starts_of(volumes)[owners]
    entries, members = cliques.offsets[owners], cliques.starts[owners + 1] - 1
    while len(left := rest.nonzero()[0]):
        rest[left], digits = np.divmod(rest[left], sizes[cliques.variables[members[left]]])
        entries[left] += digits * cliques.strides[members[left]]
        members -= 1
    return owners, entries


def _shape(examples: Examples) -> tuple[int, ...]:
    return examples.nets[0].variables.shape


def _require_time(needed: float, seconds: float) -> None:
    if needed > seconds:
        raise TooLarge(f"the exact likelihood would take over {seconds:g} s to evaluate")
