"""A network's cliques as a sequence, which spells batches out only when they are read."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from pgm.arrays import Ints
from pgm.network.cliques import Clique, CliqueBatch
from pgm.network.factors import Factors
from pgm.network.potential import Potential
from pgm.network.variables import Variables


class Cliques(Sequence[Clique]):
    """Declared cliques in order. A grid's edges come direction by direction."""

    def __init__(
        self,
        variables: Variables,
        bound: Sequence[tuple[Clique | CliqueBatch, Sequence[Factors]]],
        temperature: float,
    ) -> None:
        self.variables = variables
        self.bound = bound
        self.temperature = temperature

    @cached_property
    def _pieces(self) -> list[Clique | Factors]:
        return [
            piece
            for declared, factors in self.bound
            for piece in ([declared] if isinstance(declared, Clique) else factors)
        ]

    @cached_property
    def _starts(self) -> list[int]:
        counts = (1 if isinstance(piece, Clique) else piece.count for piece in self._pieces)
        return list(itertools.accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[each] for each in index]
        number = bisect.bisect_right(self._starts, index) - 1
        piece, clique = self._pieces[number], index - self._starts[number]
        if isinstance(piece, Clique):
            return self._tempered(piece)
        return self._spelled_out(piece, clique, piece.scopes.rows[clique])

    def __iter__(self) -> Iterator[Clique]:
        for piece in self._pieces:
            if isinstance(piece, Clique):
                yield self._tempered(piece)
            else:
                for clique, row in enumerate(piece.scopes.rows):
                    yield self._spelled_out(piece, clique, row)

    def _tempered(self, clique: Clique) -> Clique:
        if self.temperature == 1:
            return clique
        return Clique(clique.variables, clique.potential, clique.scale / self.temperature)

    def _spelled_out(self, factors: Factors, clique: int, row: Ints) -> Clique:
        shared = factors.which is None and factors.observed is None
        potential = factors.potentials[0] if shared else Potential(energy=factors.table(clique))
        scale = factors.scales[clique] / self.temperature
        return Clique([self.variables[index] for index in row], potential, scale)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Sequence) else NotImplemented

    def __repr__(self) -> str:
        shown = [repr(declared) for declared, _ in self.bound[:8]]
        return "[" + ", ".join(shown + ["..."] * (len(self.bound) > 8)) + "]"
