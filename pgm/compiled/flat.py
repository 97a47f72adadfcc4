"""Cliques of every size in a handful of flat arrays, for kernels that walk them one by one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, frozen, starts_of
from pgm.network.factors import Factors
from pgm.network.network import Evidence


class FlatCliques(NamedTuple):
    """Clique c is over `variables[starts[c]:starts[c + 1]]`, each with its stride.

    Its energy is `scales[c] * tables[offsets[c] + Σ stride × position]`. Shared tables are stored
    once.
    """

    starts: Ints
    variables: Ints
    strides: Ints
    offsets: Ints
    scales: Floats
    tables: Floats

    def owners(self) -> Ints:
        """The clique that each entry of `variables` belongs to."""
        return np.repeat(np.arange(len(self.offsets)), np.diff(self.starts))

    def given(self, evidence: Evidence, sizes: Ints, temperature: float) -> "FlatCliques":
        """With observed positions moved into the offsets, and variables of size 1 left out."""
        flat = self if temperature == 1 else self._replace(scales=frozen(self.scales / temperature))
        kept = sizes[self.variables] > 1
        if kept.all():
            return flat
        positions = np.zeros(len(sizes), np.int64)
        positions[evidence.indices] = evidence.positions
        moved = starts_of(positions[self.variables] * self.strides)[self.starts]
        return flat._replace(
            starts=frozen(starts_of(kept)[self.starts]),
            variables=frozen(self.variables[kept]),
            strides=frozen(self.strides[kept]),
            offsets=frozen(self.offsets + moved[1:] - moved[:-1]),
        )


def flatten(factors: Sequence[Factors], only_hard: bool = False) -> FlatCliques:
    """All cliques in order, or only those that forbid a state."""
    factors = [each for each in factors if each.hard or not only_hard]
    memory.require(sum(64 * each.count * len(each.axes) for each in factors), "listing the cliques")
    columns: list[list[np.ndarray]] = [[np.empty(0, dtype)] for dtype in "qiqqdd"]
    arities, variables, strides, offsets, scales, tables = columns
    stored: dict[tuple[object, ...], int] = {}
    end = 0
    for each in factors:
        source = each.formula or each.tables.ctypes.data  # type: ignore[union-attr]
        key = source, *(axis.tobytes() if each.formula else len(axis) for axis in each.axes)
        if key not in stored:
            tables.append(each.tabulated().tables.reshape(-1))  # type: ignore[union-attr]
            stored[key], end = end, end + len(tables[-1])
        offset = np.full(each.count, stored[key])
        if each.which is not None:
            offset += each.which * math.prod(each.shape)
        if each.observed is not None:
            offset += each.observed
        chosen = _forbidding(each) if only_hard else slice(None)
        rows = each.scopes.rows[chosen]
        steps = [math.prod(each.shape[place + 1 :]) for place in range(rows.shape[1])]
        arities.append(np.full(len(rows), rows.shape[1]))
        variables.append(rows.reshape(-1))
        strides.append(np.array([steps], np.int64).repeat(len(rows), axis=0).reshape(-1))
        offsets.append(offset[chosen])
        scales.append(each.scales[chosen])
    lengths, *rest = map(np.concatenate, columns)
    return FlatCliques(*map(frozen, (starts_of(lengths), *rest)))


def _forbidding(factors: Factors) -> Ints | slice:
    assert factors.tables is not None
    if factors.which is None:
        return slice(None)
    hard = factors.tables.reshape(len(factors.tables), -1).max(axis=1) == np.inf
    return np.flatnonzero(hard[factors.which])
