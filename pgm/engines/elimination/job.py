"""An elimination that is planned, with its cost known, and then carried out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints
from pgm.engines.contract import Run
from pgm.engines.elimination import passes
from pgm.engines.elimination.blocks import Work, new_work
from pgm.engines.elimination.ordering import any_order, find_order
from pgm.engines.elimination.reduced import Reduced
from pgm.engines.elimination.schedule import NODE, Schedule, schedule
from pgm.engines.elimination.tree import Tree, grow, with_joints
from pgm.jit.threads import run_alone

# Rough seconds in one pass.
PER_ENTRY = 2.5e-9
PER_NODE = 2e-7
PER_CLIQUE = 1e-7
COMFORTABLE = 3e9  # bytes; more is taken only where computing messages again cannot avoid it
COUNTABLE = 2.0**58  # entries that an int64 can still address


@dataclass(frozen=True)
class Cost:
    """What exact inference takes, with the best elimination order that was found.

    Attributes:
        width: The variables in the largest table, less one.
        largest: The entries in the largest table.
        entries: The entries in all the tables.
        seconds: A rough estimate of the time.
        memory: The bytes needed.
        fits: Whether the job is within the engine's limits.
        at_least: The search was given up as hopeless, so the true figures are higher.
    """

    width: int
    largest: float
    entries: float
    seconds: float
    memory: float
    fits: bool
    at_least: bool = False


class Goal(NamedTuple):
    """Which variables are minimized over (the others are summed), and what is wanted afterward."""

    minimized: Ints | slice = slice(0)
    joints: Sequence[Sequence[int]] = ()
    descend: bool = True


class Job:
    """Making one allocates nothing that is large. It may be run only if it `fits`."""

    def __init__(self, reduced: Reduced, tree: Tree, goal: Goal, most_bytes: float | None) -> None:
        self.reduced, self.tree, self._goal = reduced, tree, goal
        summed = np.ones(len(tree.sizes))
        summed[:-1][goal.minimized] = 0
        self.heats = summed[tree.nodes["variable"]]
        self._schedule, self.memory, self.fits = self._scheduled(most_bytes)
        tables = tree.nodes["size"] * tree.nodes["states"].astype(float)
        self.entries = float(tables.sum()) * (1 + goal.descend)  # over all the passes
        if len(self._schedule.passes) > 2:
            self.entries = sum(tables[each.steps[:, NODE]].sum() for each in self._schedule.passes)
        self.seconds = self.entries * PER_ENTRY + 2 * len(tables) * PER_NODE
        self._climbed = False

    def _scheduled(self, most_bytes: float | None) -> tuple[Schedule, float, bool]:
        """The schedule, its bytes and whether those can be had."""
        nodes = self.tree.nodes
        states, lanes = nodes["states"], nodes["lanes"]
        scratch = 8.0 * int((lanes * (5 * states + nodes["varying"] + 1)).max())
        besides = scratch + 32.0 * int(states.sum())

        def within(size: float) -> tuple[Schedule, float, bool]:
            found = schedule(self.tree, (size - besides) / 8, self._goal.descend)
            needed = 8 * found.arena + besides
            return found, needed, needed <= size and memory.fits(needed)

        first = within(most_bytes or COMFORTABLE)
        return first if first[2] else within(min(most_bytes or math.inf, 0.9 * memory.available()))

    @cached_property
    def work(self) -> Work:
        return new_work(self.tree, self.reduced.cliques.offsets, self._schedule.arena)

    def spread(self, run: Run) -> float:
        """`run`, and send probabilities down."""
        return self.run(run, partial(passes.spread_down, self.tree, self.work, heats=self.heats))

    def choose(self, run: Run, digits: Ints, pinned: int) -> float:
        """`run`, and fill in the best digits of the nodes below number `pinned`."""
        tree, work = self.tree, self.work
        return self.run(run, lambda steps: passes.choose_down(tree, work, steps, digits, pinned))

    def draw(self, run: Run, digits: Ints, key: np.uint64, first: int) -> float:
        """`run`, and fill each row of `digits` with a draw. They are numbered from `first`."""

        def down(steps: Ints) -> None:
            passes.draw_down(self.tree, self.work, steps, self.heats, digits, key, first)

        return self.run(run, down, len(digits))

    def run(self, run: Run, down: Callable[[Ints], None] | None = None, repeats: int = 1) -> float:
        """Make the passes, with `down` for the steps of a downward one. Returns the free energy.

        That is the model's energy with all its variables eliminated; at inf, nothing goes down.
        A later run reuses the messages if all were kept, so `down` must have left them alone.
        """
        tree, work, planned = self.tree, self.work, self._schedule.passes

        def carry_out() -> float:
            if not self._climbed:
                passes.find_floors(tree, work)
            for each in planned[1:] if self._climbed and len(planned) == 2 else planned:
                if each.upward:
                    passes.send_up(tree, work, each.steps, self.heats)
                elif down is not None and work.floors.max() < np.inf:
                    down(each.steps)
            self._climbed = True
            return float(work.floors.sum())

        def report() -> None:
            run.report(min(work.progress[0] / self.entries, 1.0))

        nanoseconds = 1e9 * (self.seconds + repeats * len(tree.nodes) * PER_NODE)
        return run_alone(carry_out, (), work.stop, nanoseconds, waiting=report)

    def forget(self) -> None:
        """Have the next run compute the messages anew."""
        self._climbed = False

    def marginals(self, width: int) -> Floats:
        """`[variable, position]`, once probabilities have gone down."""
        reduced, work, nodes = self.reduced, self.work, self.tree.nodes[:-1]
        variables = nodes["variable"].repeat(nodes["states"])
        digits = np.arange(len(variables)) - work.state_starts[:-2].repeat(nodes["states"])
        positions = reduced.members[reduced.first[variables] + digits]
        probabilities = np.zeros((len(reduced.sizes), width))
        probabilities[variables, positions] = work.per_state[:-1]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def joint(self, number: int) -> Floats:
        """A joint's posterior over its variables' digits, once probabilities have gone down."""
        table = self.tree.first_joint + number
        flat = self.work.arena[self.work.places[table] :][: self.tree.volumes[table]]
        return flat.reshape(self.reduced.sizes[list(self._goal.joints[number])])


def plan_exactly(
    reduced: Reduced,
    goal: Goal,
    shape: tuple[int, ...],
    seconds: float,
    widest: float,
    most_bytes: float | None,
    hasty: bool,
) -> tuple[Cost, Job | None]:
    """The cost with the best order found, and the job if that is within the limits.

    If `hasty`, a tiny model gets no search, and its cost is overstated.
    """
    late = np.zeros(len(reduced.sizes), bool)
    late[goal.minimized] = True
    scopes, sweeps = with_joints(reduced, goal.joints), 1 + goal.descend
    affordable = min(seconds / sweeps / PER_ENTRY, COUNTABLE, widest * (len(late) + 1))
    order = any_order(reduced.sizes, late, widest, affordable) if hasty else None
    order = order or find_order(scopes, reduced.sizes, late, shape, affordable)
    figures = order.width, order.largest, order.entries
    if not order.complete or order.entries > affordable or order.largest > widest:
        time = sweeps * order.entries * PER_ENTRY
        return Cost(*figures, time, 8 * order.largest, False, not order.complete), None
    job = Job(reduced, grow(reduced, scopes, order), goal, most_bytes)
    fits = job.fits and job.entries * PER_ENTRY <= seconds
    return Cost(*figures, float(job.seconds), job.memory, fits), job if fits else None
