"""The least energy of a submodular model of two-state variables, in one cut."""

import itertools

import numpy as np

from pgm.arrays import Floats, Ints, chunks
from pgm.compiled.model import Compiled
from pgm.engines.contract import Run
from pgm.engines.feasibility import none_exists, surviving_states
from pgm.engines.flow.arcs import lay_out
from pgm.engines.flow.maximum import Flow
from pgm.engines.flow.refusal import refusal
from pgm.engines.flow.terms import EITHER, Tables, add_pairs
from pgm.network.factors import Factors
from pgm.network.scopes import Rows, Scopes

_LOW, _HIGH = np.array(0), np.array(1)


def cut_once(model: Compiled, run: Run) -> tuple[Ints, bool]:
    """The best positions, and whether the cut was finished in time."""
    factors, pinned = model.structure.factors, _pinned(model)
    joining = [_pairs(model, each, pinned) for each in factors if each.scopes.arity > 1]
    flow = Flow(lay_out(len(model), [scopes for scopes, _ in joining]))
    excess = flow.graph.excess
    for each in factors:
        if each.scopes.arity == 1 and each.shape[0] == 2:
            _add_gains(each, excess)
    if (culprit := add_pairs(flow, [terms for _, terms in joining])) is not None:
        raise refusal(model, culprit, "is not submodular: E(0,0) + E(1,1) > E(0,1) + E(1,0)")
    if len(pinned):
        excess[pinned != EITHER] = 0
    if model.structure.hard and np.isnan(excess).any():
        raise none_exists(model)
    finished = flow.maximize(run.deadline)
    positions = flow.source_side.view(np.int8)
    if len(pinned):
        positions |= (pinned == 1) & (model.sizes == 2)
    return positions, finished


def _pinned(model: Compiled) -> Ints:
    """The one position that is left to each variable, or `EITHER`. Empty if all have two."""
    states, evidence = model.structure.states, model.evidence
    constrained = any(each.hard and each.scopes.arity > 1 for each in model.structure.factors)
    if not (constrained or len(evidence.indices) or any(len(d) < 2 for d in states.domains)):
        return np.empty(0, np.int32)
    pinned = np.where(model.sizes == 2, np.int32(EITHER), np.int32(0))
    if constrained:
        counts, starts, survivors = surviving_states(model)
        pinned[counts == 1] = survivors[starts[:-1][counts == 1]]
    pinned[evidence.indices] = evidence.positions
    return pinned


def _pairs(model: Compiled, factors: Factors, pinned: Ints) -> tuple[Scopes, Tables]:
    """Cliques of several variables as edges, each over the two that may have a choice."""
    if factors.shape == (2, 2) and factors.tables is not None:
        return factors.scopes, Tables.of(factors.tables, factors.which, factors.scale, pinned)
    rows = factors.scopes.rows
    places = pinned[rows] if len(pinned) else np.full(rows.shape, EITHER)
    free = places == EITHER
    if (crowded := np.flatnonzero(free.sum(axis=1) > 2)).size:
        raise refusal(model, rows[crowded[0]].tolist(), "has more than two variables")
    chosen = np.argsort(~free, axis=1, kind="stable")[:, :2]
    rank = free.cumsum(axis=1) - 1
    tables = np.empty((len(rows), 2, 2))
    for corner in itertools.product((0, 1), repeat=2):
        at_corner = np.where(free, np.take(corner, rank), places)
        tables[:, corner[0], corner[1]] = factors.unscaled(tuple(at_corner.T))
    ends = Rows(np.take_along_axis(rows, chosen, axis=1))
    return ends, Tables.of(tables, np.arange(len(rows)), factors.scale, np.minimum(pinned, 0))


def _add_gains(unary: Factors, excess: Floats) -> None:
    """Add what each variable gains by its second state. Forbidding both states gives NaN."""
    variables, scale = unary.scopes.rows[:, 0], unary.scales
    with np.errstate(invalid="ignore"):
        for part in chunks(unary.count):
            gains = unary.unscaled((_LOW,), part) - unary.unscaled((_HIGH,), part)
            np.add.at(excess, variables[part], scale[part] * gains)
