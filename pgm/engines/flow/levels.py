"""The least energy of ordered states with convex data terms and |a − b| between neighbors.

Whether each variable lies above a level is one cut, and the answers for all levels are nested
(Hochbaum, 2001; Darbon and Sigelle, 2006; Chambolle, 2005). So each cut halves the range left to
every variable. Neighbors whose ranges part no longer affect each other, and the flow is kept.
"""

from dataclasses import replace

import numpy as np

from pgm.arrays import Bools, Floats, Ints, chunks
from pgm.compiled.detection import TOLERANCE
from pgm.compiled.model import Compiled
from pgm.engines.contract import Run
from pgm.engines.feasibility import none_exists
from pgm.engines.flow.arcs import across, first_arc, lay_out
from pgm.engines.flow.convexity import survey
from pgm.engines.flow.maximum import SOURCE, Flow, Graph
from pgm.engines.flow.refusal import refusal
from pgm.engines.flow.terms import DISAGREE, Tables, add_pairs
from pgm.jit import kernel
from pgm.jit.views import at
from pgm.network.factors import Factors
from pgm.network.formula import ABSOLUTE, POTTS, PRODUCT, Formula

_WORTH_A_TABLE = 1 << 20  # entries, to see if a formula is convex over unusual states


def bisect_levels(model: Compiled, run: Run) -> tuple[Ints, bool]:
    """The best positions, and whether the cuts were finished in time."""
    joining = [e for e in model.structure.recognized if e.scopes.arity > 1 and not _is_idle(e)]
    data = _DataTerms(model, _heights(model, joining))
    flow = Flow(lay_out(len(model), [each.scopes for each in joining]))
    if culprit := add_pairs(flow, [Tables.of(DISAGREE, None, each.scale) for each in joining]):
        raise refusal(model, culprit, "has a negative weight")
    rounds = (len(data.order) - 1).bit_length()
    level, slopes = np.zeros(len(model), np.int32), np.zeros(len(model))
    decisive = np.zeros(len(model))
    _outweigh_neighbors(flow.graph, decisive)
    for done, bit in enumerate(reversed(range(rounds))):
        # Variable v lies in level[v] ... level[v] + 2^(bit + 1) − 1.
        _tilt(flow.graph, data.slopes(level + (1 << bit)), decisive, slopes)
        finished = flow.maximize(run.deadline)
        if not finished or (bit and run.remaining <= 0):
            middle = np.clip(level + (1 << bit), data.lowest, data.highest)
            return data.order[middle], False
        _part(flow.graph, level, 1 << bit)
        run.report((done + 1) / rounds)
    return data.order[level], True


def _is_idle(factors: Factors) -> bool:
    return not factors.scale.any()


def _first_scope(factors: Factors, clique: int = 0) -> list[int]:
    return list(map(int, factors.scopes.rows[clique]))


def _is_uncapped(factors: Factors) -> bool:
    assert factors.formula is not None
    kind, cap = factors.formula
    return cap == np.inf or replace(factors, formula=Formula(kind)).magnitude <= cap


def _heights(model: Compiled, joining: list[Factors]) -> Floats:
    """The number that each state has in |a − b|."""
    most = model.structure.states.most
    heights = joining[0].axes[0] if joining else np.arange(most, dtype=np.float64)
    for each in joining:
        if each.scopes.arity > 2:
            raise refusal(model, _first_scope(each), "has more than two variables")
        if not (each.formula and each.formula.kind == ABSOLUTE and _is_uncapped(each)):
            fault = "is not a multiple of |a - b|, and some variables have over two states"
            raise refusal(model, _first_scope(each), fault)
        if not all(len(axis) == most and np.array_equal(axis, heights) for axis in each.axes):
            raise refusal(model, _first_scope(each), "does not have the same levels as the rest")
    if len(np.unique(heights)) < most:
        raise refusal(model, _first_scope(joining[0]), "cannot tell its states apart")
    return heights


class _DataTerms:
    """The one-variable cliques, known to be convex, over the states in rising order."""

    def __init__(self, model: Compiled, heights: Floats) -> None:
        self.order = np.argsort(heights).astype(np.int32)
        self._heights = heights[self.order]
        self._factors = [each for each in model.structure.recognized if each.scopes.arity == 1]
        self.lowest = np.zeros(len(model), np.int32)
        self.highest = model.structure.states.sizes.astype(np.int32) - 1
        for each in self._factors:
            self._admit(model, each)
        observed = model.evidence.indices
        self._confine(observed, *[np.argsort(self.order)[model.evidence.positions]] * 2)
        if (self.lowest > self.highest).any():
            raise none_exists(model)

    def slopes(self, levels: Ints) -> Floats:
        """How steeply each variable's energy rises on the way up to its level."""
        slopes = np.zeros(len(levels))
        upper, lower, rises = self.order[1:], self.order[:-1], np.diff(self._heights)
        steps = np.minimum(levels, len(rises)) - 1
        with np.errstate(invalid="ignore"):
            for each in self._factors:
                scale = each.scales
                for part in chunks(each.count):
                    variables = each.scopes.rows[part, 0].astype(np.intp)
                    step = steps.take(variables).astype(np.intp)
                    rise = each.unscaled((upper.take(step),), part)
                    rise = rise - each.unscaled((lower.take(step),), part)
                    np.add.at(slopes, variables, scale[part] * rise / rises.take(step))
        slopes[levels <= self.lowest] = -np.inf
        slopes[levels > self.highest] = np.inf
        return slopes

    def _admit(self, model: Compiled, factors: Factors) -> None:
        if factors.shape[0] != len(self.order):
            raise refusal(model, _first_scope(factors), "does not have the same levels as the rest")
        if factors.formula is not None and self._is_convex_formula(factors):
            return
        convex = np.zeros(factors.count, bool)
        if factors.formula is None or np.prod(factors.shape) <= _WORTH_A_TABLE:
            convex = self._check_tables(factors.tabulated())
        convex |= model.sizes[factors.scopes.rows[:, 0]] == 1
        if not convex.all():
            raise refusal(model, _first_scope(factors, int(convex.argmin())), "is not convex")

    def _is_convex_formula(self, factors: Factors) -> bool:
        assert factors.formula is not None
        kind, values = factors.formula.kind, factors.axes[0][self.order]
        gradients = np.diff(values) / np.diff(self._heights)
        linear = np.ptp(gradients) <= TOLERANCE * len(values) * np.abs(gradients).max()
        upright = kind == PRODUCT or (kind != POTTS and factors.scale.min() >= 0)
        return bool(linear and upright and _is_uncapped(factors))

    def _check_tables(self, factors: Factors) -> Bools:
        """Which cliques are convex. Their variables are confined to the allowed levels."""
        assert factors.tables is not None
        count, states = factors.tables.shape[:2]
        tables = factors.tables.reshape(count, states, -1)
        shapes = np.empty((count, tables.shape[2], 4), np.int32)
        survey(tables, self.order, self._heights, shapes)
        which = 0 if factors.which is None else factors.which
        columns = 0 if factors.observed is None else factors.observed
        lowest, highest, convex, concave = np.broadcast_to(
            shapes[which, columns], (factors.count, 4)
        ).T
        self._confine(factors.scopes.rows[:, 0], lowest, highest)
        return np.asarray(np.where(factors.scale > 0, convex, concave | (factors.scale == 0)), bool)

    def _confine(self, variables: Ints, lowest: Ints, highest: Ints) -> None:
        np.maximum.at(self.lowest, variables, lowest.astype(np.int32))
        np.minimum.at(self.highest, variables, highest.astype(np.int32))


@kernel
def _outweigh_neighbors(graph: Graph, decisive: Floats) -> None:
    """For each variable, a finite slope that settles its side whatever its neighbors do."""
    for node in range(len(decisive)):
        total = graph.residual[first_arc(graph.arcs, node) : first_arc(graph.arcs, node + 1)].sum()
        decisive[node] = 2 * total if total > 0 else 1.0


@kernel
def _tilt(graph: Graph, wanted: Floats, decisive: Floats, slopes: Floats) -> None:
    """Change the slopes that the graph holds into the wanted ones."""
    for node in range(len(slopes)):
        slope = min(max(wanted[node], -decisive[node]), decisive[node])
        graph.excess[node] += slopes[node] - slope
        slopes[node] = slope


@kernel
def _part(graph: Graph, level: Ints, rise: int) -> None:
    """Raise the source's side of the cut, and remove the edges that the cut saturates."""
    for node in range(len(level)):
        if graph.tree[node] == SOURCE:
            level[node] += rise
            for arc in range(first_arc(graph.arcs, node), first_arc(graph.arcs, node + 1)):
                head, reverse = across(graph.arcs, node, arc)
                if 0 <= head < len(level) and graph.tree[at(head)] != SOURCE:
                    graph.residual[at(reverse)] = 0
