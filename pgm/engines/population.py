"""The energies of many states at once, and the survival of the fittest among them."""

import math

import numpy as np

from pgm.arrays import Array, Floats, Ints, position_type
from pgm.compiled.flat import FlatCliques
from pgm.compiled.model import Compiled
from pgm.jit import helper, kernel

ALWAYS_LISTED, MOST_LISTED = 1 << 17, 1 << 21  # cliques, or entries of a formula's table
WORTH_LISTING = 16  # rows
LANES = 128


def energies(model: Compiled, positions: Ints, usual_rows: int | None = None) -> Floats:
    """`model.energy` of each row, with the rows in the lanes of a vector where that pays.

    The two ways round differently. Where the clock sets the number of rows, `usual_rows` chooses.
    """
    factors = model.structure.factors
    tabulated = max((math.prod(each.shape) for each in factors if each.formula), default=0)
    size = max(tabulated, len(model), sum(each.count for each in factors))
    listed = size < ALWAYS_LISTED or (usual_rows or len(positions)) >= WORTH_LISTING
    if size > MOST_LISTED or not listed:
        return np.array([model.energy(state) for state in positions])
    totals, dtype = np.empty(len(positions)), position_type(model.structure.states.most)
    for first in range(0, len(positions), LANES):
        columns = positions[first : first + LANES].T.astype(dtype, order="C")
        cell_of = np.arange(len(model), dtype=np.int32) * np.int32(columns.shape[1])
        entries, own = np.empty(LANES, np.uint64), totals[first : first + LANES]
        measure(model.flat, cell_of, columns.reshape(1, -1), entries, own[None])
    return totals


def survivors(log_weights: Floats, shift: float) -> Ints:
    """Systematic resampling: each is copied in proportion to its weight. `shift` is in [0, 1)."""
    totals = np.exp(log_weights - log_weights.max()).cumsum()
    marks = (np.arange(len(totals)) + shift) / len(totals) * totals[-1]
    return np.asarray(np.minimum(totals.searchsorted(marks, "right"), totals.argmax()))


@kernel
def measure(cliques: FlatCliques, cell_of: Ints, states: Ints, room: Array, totals: Floats) -> None:
    """Set `totals[row, lane]` to the energy with each v at `states[row, cell_of[v] + lane]`."""
    for row in range(len(states)):
        if totals.shape[1] == 1:
            totals[row, 0] = _one_energy(cliques, cell_of, states[row])
        else:
            _in_lanes(cliques, cell_of, states[row], room, totals[row])


@helper
def _in_lanes(
    cliques: FlatCliques, cell_of: Ints, state: Ints, room: Array, totals: Floats
) -> None:
    for lane in range(len(totals)):
        totals[lane] = 0.0
    for clique in range(len(cliques.offsets)):
        first, last = cliques.starts[clique], cliques.starts[clique + 1] - 1
        table, scale = cliques.tables[cliques.offsets[clique] :], cliques.scales[clique]
        if state.itemsize == 1 and 0 <= last - first < 2:  # two states: choose, and look nothing up
            a, b = (
                state[cell_of[cliques.variables[first]] :],
                state[cell_of[cliques.variables[last]] :],
            )
            down, right = cliques.strides[first], cliques.strides[last] * (last - first)
            e00, e01, e10, e11 = table[0], table[right], table[down], table[down + right]
            for lane in range(len(totals)):
                upper, lower = e01 if b[lane] else e00, e11 if b[lane] else e10
                totals[lane] += scale * (lower if a[lane] else upper)
            continue
        for lane in range(len(totals)):
            room[lane] = 0
        for member in range(first, last + 1):
            column, stride = state[cell_of[cliques.variables[member]] :], cliques.strides[member]
            for lane in range(len(totals)):
                room[lane] += np.uint64(stride * column[lane])
        for lane in range(len(totals)):
            totals[lane] += scale * table[room[lane]]


@helper
def _one_energy(cliques: FlatCliques, cell_of: Ints, state: Ints) -> float:
    total = 0.0
    for clique in range(len(cliques.offsets)):
        entry = cliques.offsets[clique]
        for member in range(
            np.uint64(cliques.starts[clique]), np.uint64(cliques.starts[clique + 1])
        ):
            cell = cell_of[np.uint32(cliques.variables[member])]
            entry += cliques.strides[member] * state[np.uint32(cell)]
        total += cliques.scales[clique] * cliques.tables[np.uint64(entry)]
    return total
