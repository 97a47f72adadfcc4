"""A network as plain tables, for formats that know no formulas, scales, temperature or evidence."""

import math
from collections.abc import Iterator

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, chunks
from pgm.network.network import MarkovNetwork

FLOAT_RANGE = 700.0  # exp(±E) is a float of full precision up to here


def count_entries(net: MarkovNetwork) -> int:
    """How many entries there are when each clique has a table of its own."""
    entries = sum(each.entries for each in net.factors)
    return entries + int(net.states.sizes[net.observed.indices].sum())


def plain_tables(net: MarkovNetwork) -> Iterator[tuple[Ints, Floats]]:
    """Stacks of scopes and of their energies, which add up to the network's.

    An observed variable gets a table that forbids its other states. A constant is put on the
    variable with the fewest states, since other programs refuse an empty scope.
    """
    for factors in net.factors:
        shape = factors.table_shape
        memory.require(math.prod(shape) * 200, f"a table of shape {shape}")
        for rows, tables in factors.stacks():
            energies = tables / net.temperature
            yield (rows, energies) if shape else constant_tables(net, energies)
    indices, positions = net.observed
    sizes = net.states.sizes[indices]
    for size in np.unique(sizes).tolist():
        (alike,) = (sizes == size).nonzero()
        for chosen in (alike[part] for part in chunks(len(alike), size)):
            agrees = positions[chosen, None] == np.arange(size)
            yield indices[chosen, None], np.where(agrees, 0.0, np.inf)


def constant_tables(net: MarkovNetwork, energies: Floats) -> tuple[Ints, Floats]:
    """Scopes and tables that add each of these energies to every state."""
    if not net.variables:
        return np.empty((len(energies), 0), np.int32), energies
    index = net.states.sizes.argmin()
    tables = np.broadcast_to(energies[:, None], (len(energies), net.states.sizes[index]))
    return np.full((len(energies), 1), index), tables
