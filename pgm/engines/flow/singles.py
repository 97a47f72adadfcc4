"""Each variable's one-variable cliques, read from their shared tables as they are needed."""

from typing import NamedTuple

import numpy as np

from pgm.arrays import Floats, Ints, chunks
from pgm.compiled.grouping import group_by
from pgm.compiled.pairwise import Pairwise
from pgm.jit import helper, kernel
from pgm.jit.views import at


class Singles(NamedTuple):
    """Variable v has `sizes[v]` positions, and the cliques from `starts[v]` to `starts[v + 1]`.

    Clique c has the energy `scales[c] * tables[offsets[c] + strides[c] * position]`.
    """

    sizes: Ints
    starts: Ints
    offsets: Ints
    strides: Ints
    scales: Floats
    tables: Floats

    @classmethod
    def of(cls, view: Pairwise) -> "Singles":
        cliques = view.singles
        order, starts = group_by(cliques.variables, len(view.sizes))
        columns = (each[order] for each in (cliques.offsets, cliques.strides, cliques.scales))
        return cls._make([view.sizes.astype(np.int32), starts, *columns, cliques.tables])

    @property
    def most(self) -> int:
        """The most positions that any variable has."""
        return int(self.sizes.max(initial=1))


@helper
def single_energy(singles: Singles, clique: int, position: int) -> float:
    entry = singles.offsets[at(clique)] + singles.strides[at(clique)] * position
    return float(singles.scales[at(clique)] * singles.tables[np.uint64(entry)])


@helper
def summed(singles: Singles, variable: int, energies: Floats) -> Floats:
    """`energies`, filled with a variable's own energy at each of its positions."""
    energies[:] = 0
    for clique in range(singles.starts[variable], singles.starts[variable + 1]):
        for position in range(len(energies)):
            energies[position] += single_energy(singles, clique, position)
    return energies


def preferences(singles: Singles) -> tuple[Ints, Ints]:
    """Each variable's favorite position, and all positions, with the best liked overall first."""
    favorites, regrets = np.empty_like(singles.sizes), np.zeros(singles.most)
    for part in chunks(len(favorites)):
        _poll(singles, part.start, favorites[part], regrets, np.empty_like(regrets))
    return favorites, np.argsort(regrets, kind="stable")


@kernel
def _poll(singles: Singles, first: int, favorites: Ints, regrets: Floats, scratch: Floats) -> None:
    for place in range(len(favorites)):
        energies = summed(singles, first + place, scratch[: singles.sizes[first + place]])
        best, least = 0, np.inf
        for position, energy in enumerate(energies):
            if energy < least:
                best, least = position, energy
        favorites[place] = best
        for position in range(len(energies)):
            regrets[position] += energies[position] - least
