"""What the paths for distances between evenly spaced states share."""

import numpy as np

from pgm.arrays import Floats, Ints
from pgm.compiled.model import Structure
from pgm.compiled.plan import Link
from pgm.engines.sweep.path import ROUNDING
from pgm.jit import helper
from pgm.network.factors import Factors


def of_one_kind(structure: Structure, kind: int) -> list[Factors]:
    """The cliques, if all have this formula over one evenly spaced set of states; or else none."""
    factors = [each for each in structure.recognized if each.scopes.arity]
    alike = all(each.formula and each.formula.kind == kind for each in factors)
    if not alike or len(structure.states.domains) > 1 or structure.states.most < 2:
        return []
    for each in factors:
        even = each.axes[0][0] + step(each) * np.arange(structure.states.most)
        for axis in each.axes[: each.scopes.arity]:
            if np.abs(axis - even).max() > ROUNDING * np.abs(even).max():
                return []
    return factors


def step(factors: Factors) -> float:
    own = factors.axes[0]
    return float(own[-1] - own[0]) / (len(own) - 1)


def is_capped(factors: list[Factors]) -> bool:
    return any(each.formula and each.formula.cap < np.inf for each in factors)


def in_positions(factors: list[Factors], power: int) -> tuple[list[Link], Floats]:
    """Links whose weights and caps are for distances in positions, and the observations in those.

    A link's detail is its cap, and what it sees of an observation is a place in that list.
    """
    links, observations = [], [np.zeros(1)]
    for each in factors:
        assert each.formula is not None
        unit = abs(step(each)) ** power
        weight = each.scale if unit == 1 else np.asarray(each.scale * unit)
        cap = np.asarray(each.formula.cap / unit)
        if each.observed is None:
            links += [Link(each.scopes, place, weight, (cap,)) for place in (0, 1)]
        else:
            fixed = np.add(each.observed, sum(map(len, observations)), dtype=np.int32)
            links.append(Link(each.scopes, 0, weight, (cap,), fixed))
            observations.append((each.axes[1] - each.axes[0][0]) / step(each))
    return links, np.concatenate(observations)


@helper
def read_centers(observations: Floats, fixed: bool, seen: Ints, centers: Floats) -> None:
    """The position that each lane's distance is from: an observation's, or a neighbor's."""
    if fixed:
        for lane in range(len(seen)):
            centers[lane] = observations[max(seen[lane], 0)]
    else:
        for lane in range(len(seen)):
            centers[lane] = seen[lane]
