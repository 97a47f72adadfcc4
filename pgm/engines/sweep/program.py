"""Settle a network's path, precision and layout, and plan its sweep once."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pgm import memory
from pgm.arrays import Bools, Ints, starts_of
from pgm.compiled.coloring import period_colors
from pgm.compiled.graph_plan import plan_graph
from pgm.compiled.lattice_plan import Window, plan_lattice, suits_lattice
from pgm.compiled.model import Structure
from pgm.compiled.plan import INDEXED
from pgm.compiled.replica_plan import plan_replicas
from pgm.engines.sweep import dense, linear, quadratic, two_state
from pgm.engines.sweep.path import Recipe

RUN_COST = 7.0  # rough nanoseconds that a slot costs a run, however few its lanes
MOST_REPLICAS = 64
POPULATION = 2 * MOST_REPLICAS  # the fewest chains that run at full speed on a small model
NEVER_NARROW = 20_000  # variables

_Built = TypeVar("_Built")

PathName: TypeAlias = Literal["single", "double", "linear", "quadratic", "dense"]


class Tile(NamedTuple):
    """In a structure's `prepared`, under this class, it makes sweeps act as in a larger grid."""

    window: Window
    path: PathName | None = None  # in place of the one that suits the tile by itself


class Program:
    """A plan with its path. `costs` are rough nanoseconds, summed over the runs so far."""

    def __init__(
        self, structure: Structure, recipe: Recipe, mirrors_allowed: bool, replicas: int
    ) -> None:
        variables, links = structure.states.variables, recipe.links
        period = period_colors(variables, structure.factors)
        sizes, one_size = structure.states.sizes, len(structure.states.domains) == 1
        slots = sum(len(link.scopes) * len(link.details) for link in links)
        self.replicas = replicas = math.gcd(replicas, recipe.lanes)
        tile = structure.prepared.get(Tile)
        if replicas > 1:
            memory.require((100 + 16 * replicas) * (len(variables) + slots), "planning the sweep")
            self.plan = plan_replicas(sizes, structure.colors, links, replicas, recipe.dtypes)
        elif period is not None and (
            tile or (one_size and suits_lattice(variables, links, mirrors_allowed))
        ):
            memory.require(len(variables) * 24, "planning the sweep")
            layout = links, recipe.lanes, recipe.dtypes, tile.window if tile else None
            self.plan = plan_lattice(variables, structure.states.most, period, *layout)
        else:
            memory.require(100 * (len(variables) + slots), "planning the sweep")
            self.plan = plan_graph(sizes, structure.colors, links, recipe.lanes, recipe.dtypes)
        self.lanes = recipe.lanes
        self.new_path: Callable[[], Any] = recipe.equip(self.plan)
        runs = self.plan.runs
        per_lane = recipe.slot_cost + 0.3 * (self.plan.slots["source"] == INDEXED).any()
        depth = runs["last_slot"] - runs["first_slot"] + 3
        self.costs = starts_of(depth * (runs["count"] * per_lane + RUN_COST))
        self.lane_cost = float(depth @ runs["count"] * recipe.slot_cost / replicas)  # in full lanes
        self._shares: dict[int, Ints] = {}

    def shares(self, members: int) -> Ints:
        """For each color, the bounds that split its runs into equal amounts of work."""
        if members not in self._shares:
            ends = self.costs[self.plan.color_starts]
            marks = np.linspace(ends[:-1], ends[1:], members + 1, axis=1)
            self._shares[members] = np.searchsorted(self.costs, marks)
        return self._shares[members]

    @cached_property
    def occupied(self) -> Bools:
        """For each cell, whether a variable is in it."""
        return self.plan.spread(np.ones(len(self.plan.cell_of), bool), False)

    @cached_property
    def run_at(self) -> Ints:
        """The run that each variable's cell is in."""
        order = np.argsort(self.plan.runs["cell"]).astype(np.int32)
        bounds = np.append(0, self.plan.runs["cell"][order][1:])
        return np.repeat(order, np.diff(bounds, append=self.plan.cells))


def program_for(structure: Structure, beta: float | None, chains: int = 1) -> Program:
    """The fastest program that is accurate up to the inverse temperature `beta`.

    None asks for one to descend with, which must tell a tie from a gain. Its `replicas` divide the
    number of `chains`.
    """
    tile = structure.prepared.get(Tile)
    replicas = 1 if tile else _replicas(structure, chains)
    name = (tile and tile.path) or path_for(structure, beta)
    drawing = beta is not None  # descent could not wake a neighbor through its mirror
    return structure.once(
        (name, drawing, replicas),
        lambda: Program(structure, _recipe(structure, name, drawing), drawing, replicas),
    )


def path_for(structure: Structure, beta: float | None) -> PathName:
    """The path of `program_for`. The first two are for two states, and differ in precision."""
    heat, load = 1.0 if beta is None else beta, _two_state_load(structure)
    if beta is not None and 1e-31 < beta < 1e16 and load * beta <= two_state.SINGLE_PRECISION_LOAD:
        return "single"
    if load * heat <= two_state.DOUBLE_PRECISION_LOAD:
        return "double"
    if structure.once(linear.load, lambda: linear.load(structure)) * heat <= linear.MOST_LOAD:
        return "linear"
    applies = structure.once(quadratic.applies, lambda: quadratic.applies(structure))
    return "quadratic" if applies else "dense"


def _recipe(structure: Structure, name: PathName, drawing: bool) -> Recipe:
    if name in ("single", "double"):
        dtype = np.float32 if name == "single" else np.float64
        return two_state.recipe(structure, dtype, _two_state_load(structure))
    if name == "dense":
        return dense.recipe(structure.recognized, structure.states.most, not drawing)
    return linear.recipe(structure) if name == "linear" else quadratic.recipe(structure)


def _two_state_load(structure: Structure) -> float:
    return structure.once(two_state.load, lambda: two_state.load(structure))


def is_narrow(structure: Structure, lanes: int) -> bool:
    """Whether its colors are too small to fill about so many lanes."""
    count = len(structure.states)
    return 0 < count < NEVER_NARROW and count < 4 * lanes * (int(structure.colors.max()) + 1)


def _replicas(structure: Structure, chains: int) -> int:
    """How many chains share the lanes. Two rows of them remain, for two threads."""
    replicas = math.gcd(chains // 2, MOST_REPLICAS) if chains % 2 == 0 else 1
    return replicas if replicas > 1 and is_narrow(structure, replicas) else 1
