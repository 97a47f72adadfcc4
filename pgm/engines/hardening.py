"""Treat heavy penalties as hard constraints, so that propagation can reason about them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pgm.arrays import Floats, Ints, frozen
from pgm.compiled.model import Compiled, Structure
from pgm.engines.contract import Run
from pgm.engines.feasibility import allowed_state
from pgm.errors import Infeasible, NotFound
from pgm.network.factors import Factors

MOST_ENTRIES = 1 << 22  # with a table for each clique
GAP = 8.0  # penalties that are so many times heavier than the next form a tier
MOST_TIERS = 3
EFFORT = 30_000_000  # for each tier, in table entries read


class Penalties:
    """How far each entry of each clique's table lies above that table's least."""

    def __init__(self, model: Compiled) -> None:
        self._model = model
        self._factors = [_spelled_out(each) for each in model.structure.factors]
        self._excess = []
        self.floor = 0.0  # no state has less energy
        for each in self._factors:
            assert each.tables is not None
            least = each.tables.min(axis=tuple(range(1, each.tables.ndim)), keepdims=True)
            least[least == np.inf] = 0
            self._excess.append(each.tables - least)
            self.floor += float(least.sum()) / model.temperature

    @staticmethod
    def can_be_listed(model: Compiled) -> bool:
        sizes = (each.entries for each in model.structure.factors)
        return sum(sizes) <= MOST_ENTRIES

    def states_avoiding_them(self, wish: Ints, run: Run) -> Iterator[Ints]:
        """States without the heaviest tier of penalties, then without the next, and so on."""
        for limit in self._tiers():
            try:
                yield (wish := allowed_state(self._forbidding_above(limit), wish, run, EFFORT))
            except (Infeasible, NotFound):
                return

    def no_worse_than(self, energy: float) -> Compiled:
        """The model without entries that are in no state of at most this energy."""
        slack = 1e-9 * (abs(energy) + abs(self.floor))
        limit = (energy - self.floor + slack) * self._model.temperature
        heavy = any(((each > limit) & (each < np.inf)).any() for each in self._excess)
        return self._forbidding_above(limit) if heavy else self._model

    def _tiers(self) -> Floats:
        levels = np.unique(np.concatenate([[0.0], *(each.reshape(-1) for each in self._excess)]))
        levels = levels[levels < np.inf]
        return np.extract(levels[1:] > GAP * levels[:-1], levels[:-1])[::-1][:MOST_TIERS]

    def _forbidding_above(self, limit: float) -> Compiled:
        model, factors = self._model, []
        for each, excess in zip(self._factors, self._excess, strict=True):
            assert each.tables is not None
            tables = frozen(np.where(excess > limit, np.inf, each.tables))
            factors.append(replace(each, tables=tables))
        structure = Structure(model.structure.states, factors)
        return Compiled(structure, model.evidence, model.temperature)


def _spelled_out(factors: Factors) -> Factors:
    """The same cliques, each with its own table, scaled and with its observation filled in."""
    arity, numbers = factors.scopes.arity, np.arange(factors.count)
    tables = factors.scaled(numbers)
    return Factors(factors.scopes, factors.axes[:arity], tables, None, np.array(1.0), numbers)
