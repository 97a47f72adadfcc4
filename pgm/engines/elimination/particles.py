"""Grow many partial states down a tree of mini-buckets, whose messages foretell what is to come.

At each variable, every particle tries every digit, and the children are thinned. Keeping the best
is beam search. Keeping them by weight, without repeats, is importance sampling with the optimal
resampling of Fearnhead and Clifford (2003). Either way, dead ends give their place to others.
"""

from typing import NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Array, Floats, Ints
from pgm.engines.elimination import blocks
from pgm.engines.elimination.blocks import Work
from pgm.engines.elimination.greedy import END
from pgm.engines.elimination.job import Job
from pgm.engines.elimination.tree import Tree
from pgm.jit import atomics, helper, kernel
from pgm.jit.exponentials import fine_decay
from pgm.jit.philox import random_bits, uniform
from pgm.jit.threads import run_alone

MOST_PARTICLES, MOST_BYTES = 1 << 17, 2e8
OVERHEAD = 16  # what a swarm costs whatever its size, in particles
SMALLEST = 1e-300  # a weight below this is as good as none
# A swarm keeps states up to about ln(size) behind the best. Its steps' corrections to ln Z show how
# wrongly it ranks them, and their root sum of squares may be this many times as large.
MOST_SURPRISE = 1.25


class Swarm(NamedTuple):
    """Variables are assigned from the highest rank down."""

    last_use: Ints  # [variable]: the least rank at which its digit is read
    digits: Array  # [variable, particle]
    parents: Array  # [rank, particle]: its place before that step
    frontier: Ints  # the variables that are assigned and still to be read
    scores: Floats  # [particle]: the energy so far and foretold, or else the weight
    children: Floats  # [digit, particle]
    entries: Array
    spare: Array
    bits: Array
    key: np.uint64


class Outcome(NamedTuple):
    """Distinct states as `digits[variable, particle]`; none if all the particles died."""

    digits: Array
    weights: Floats  # when sampling; their sum times exp(`figure`) estimates Z without bias
    figure: float  # when searching: no state that was dropped has less energy than this
    thinned: bool
    misled: bool  # when sampling: the messages foretold so badly that whole modes may be lost


def cost(job: Job) -> float:
    """Rough seconds for each particle."""
    tree = job.tree
    members = tree.starts[tree.first_message + len(tree.nodes)]
    rows = 0.6 * members + 3 * tree.nodes["states"].sum()
    carried = 0.3 * (tree.ranks - _last_uses(tree)).sum()  # digits that follow each resampling
    return float(1e-9 * (rows + carried + (20 + 12 * tree.sizes).sum()))


def is_affordable(job: Job, seconds: float) -> bool:
    """On a wide model of many variables, even the smallest swarm takes long."""
    return OVERHEAD * cost(job) < max(seconds, 0.2)


def _last_uses(tree: Tree) -> Ints:
    lengths = np.diff(tree.starts[tree.first_message :][: len(tree.nodes) + 1])
    separators = tree.variables[tree.starts[tree.first_message] :][: lengths.sum()]
    last_use = tree.ranks.copy()
    np.minimum.at(last_use, separators, tree.ranks[tree.nodes["variable"]].repeat(lengths))
    return last_use


def size_for(job: Job, seconds: float) -> int:
    """As many particles as fit these seconds, and a share of memory."""
    return int(np.clip(min(seconds / cost(job), MOST_BYTES / _bytes(job)), 2, MOST_PARTICLES))


def _bytes(job: Job) -> int:
    return 8 * len(job.tree.sizes) + 12 * int(job.tree.sizes.max()) + 32


def descend(job: Job, size: int, key: np.uint64 | None) -> Outcome:
    """Search, or with a random key, sample. The job's messages must be in place."""
    tree, count, most = job.tree, len(job.tree.sizes), int(job.tree.sizes.max())
    memory.require(size * _bytes(job), "the particles")
    swarm = Swarm(
        _last_uses(tree),
        *np.empty((2, count, size), np.uint32),
        np.empty(count, np.int32),
        np.zeros(size),
        np.empty((most, size)),
        np.empty(size, np.uint64),
        np.empty(size, np.uint32),
        np.empty(most * size + 8, np.uint32),
        key or np.uint64(0),
    )  # type: ignore[call-arg]
    job.work.arena[0] = 0.0  # the root foretells nothing
    arguments = tree, job.work, swarm, key is not None
    nanoseconds = 1e9 * (size + OVERHEAD) * cost(job)
    alive, figure, thinned, squares = run_alone(_descend, arguments, job.work.stop, nanoseconds)
    floors = float(job.work.floors.sum())
    figure = figure + floors if key is None else figure - floors
    misled = bool(squares > (MOST_SURPRISE * np.log(size)) ** 2)
    return Outcome(swarm.digits[:-1, :alive], swarm.scores[:alive], figure, thinned, misled)


@kernel
def _descend(
    tree: Tree, work: Work, swarm: Swarm, sampling: bool
) -> tuple[int, float, bool, float]:
    """The particles left, `figure`, `thinned`, and the sum of the squared corrections to ln Z."""
    number, alive, frontier, thinned, squares = len(tree.nodes) - 1, 1, 0, False, 0.0
    swarm.scores[0], figure = (1.0, 0.0) if sampling else (0.0, np.inf)
    while number >= 0 and alive and not atomics.load(work.stop, 0):
        variable = tree.nodes[number].variable
        rank, states = tree.ranks[variable], tree.sizes[variable]
        for state in range(states):
            for particle in range(alive):
                swarm.children[state, particle] = 0.0 if sampling else swarm.scores[particle]
        while number >= 0 and tree.nodes[number].variable == variable:
            _price(tree, work, swarm, number, alive)
            number -= 1
        thinned |= _count_below(swarm, states, alive, np.inf) > len(swarm.scores)
        if sampling:
            lowest = _weigh(swarm, states, alive)
            alive = _keep_by_weight(swarm, variable, rank, states, alive)
            change = _normalize(swarm.scores[:alive]) - lowest
            figure, squares = figure + change, squares + (change * change if thinned else 0.0)
        else:
            alive, dropped = _keep_best(swarm, variable, rank, states, alive)
            figure = min(figure, dropped)
        frontier = _follow_parents(swarm, variable, rank, frontier, alive)
    _trace_back(tree, swarm, alive if number < 0 else 0)
    return alive if number < 0 else 0, figure, thinned, squares


@helper
def _price(tree: Tree, work: Work, swarm: Swarm, number: int, alive: int) -> None:
    """Add the node's inputs, and take away its message, which foretold them."""
    node, entries = tree.nodes[number], swarm.entries
    table, sign = tree.first_message + number, -1.0
    while table != END:
        stride = _find_entries(tree, swarm, table, node.variable, alive)
        is_clique = table < tree.first_joint
        scale = tree.scales[table] if is_clique else sign
        floor = work.floors[table] if is_clique or sign < 0 else 0.0
        for state in range(node.states):
            at = work.places[table] + stride * blocks.position(tree, table, node.variable, state)
            energies = tree.energies[at:] if is_clique else work.arena[at:]
            row = swarm.children[state]
            for particle in range(alive):
                row[particle] += scale * energies[entries[particle]] - floor
        table, sign = node.first_input if sign < 0 else tree.next_input[table], 1.0


@helper
def _find_entries(tree: Tree, swarm: Swarm, table: int, own: int, alive: int) -> int:
    """Each particle's place in a table. Returns the stride of the variable to be assigned."""
    entries, own_stride = swarm.entries, 0
    for particle in range(alive):
        entries[particle] = 0
    for member in range(tree.starts[table], tree.starts[table + 1]):
        variable, stride = tree.variables[member], np.uint64(tree.strides[member])
        digits, positions = swarm.digits[variable], tree.members[tree.first[variable] :]
        if variable == own:
            own_stride = tree.strides[member]
        elif table < tree.first_joint and tree.first[variable]:
            for particle in range(alive):
                entries[particle] += stride * np.uint64(positions[digits[particle]])
        else:
            for particle in range(alive):
                entries[particle] += stride * digits[particle]
    return own_stride


@helper
def _count_below(swarm: Swarm, states: int, alive: int, bar: float) -> int:
    count = 0
    for state in range(states):
        row = swarm.children[state]
        for particle in range(alive):
            count += row[particle] < bar
    return count


@helper
def _finite_range(swarm: Swarm, states: int, alive: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for state in range(states):
        for energy in swarm.children[state, :alive]:
            low, high = min(low, energy), max(high, energy if energy < np.inf else high)
    return low, high


@helper
def _keep_best(
    swarm: Swarm, variable: int, rank: int, states: int, alive: int
) -> tuple[int, float]:
    """Returns how many are kept, and the least score among the dropped."""
    size, low, high = len(swarm.scores), np.inf, np.inf
    sure = _count_below(swarm, states, alive, np.inf)
    if sure > size:  # all below `low` are kept, and those up to `high` while there is room
        (low, high), sure = _finite_range(swarm, states, alive), 0
        for _ in range(40):
            if sure > 0.98 * size:
                break
            middle = low / 2 + high / 2
            count = _count_below(swarm, states, alive, middle)
            low, high, sure = (middle, high, count) if count <= size else (low, middle, sure)
    kept, room, dropped = 0, size - sure, np.inf
    for particle in range(alive):
        for state in range(states):
            score = swarm.children[state, particle]
            if score < low or (room and score <= high and score < np.inf):
                room -= score >= low
                kept = _keep(swarm, variable, rank, kept, (particle, state), score)
            else:
                dropped = min(dropped, score)
    return kept, dropped


@helper
def _weigh(swarm: Swarm, states: int, alive: int) -> float:
    """Turn the children's energies into weights. Returns the energy that is left out of all."""
    lowest = _finite_range(swarm, states, alive)[0]
    for state in range(states):
        row = swarm.children[state]
        for particle in range(alive):
            row[particle] = swarm.scores[particle] * fine_decay(row[particle] - lowest)
    return lowest


@helper
def _normalize(weights: Floats) -> float:
    """Make them add up to 1. Returns the log of what they did add up to."""
    total = 0.0
    for weight in weights:
        total += weight
    factor = 1 / total
    for particle in range(len(weights)):
        weights[particle] *= factor
    return float(np.log(total))


@helper
def _bar(swarm: Swarm, states: int, alive: int) -> float:
    """If each child stays with the chance weight / bar, or for sure, the swarm is about full."""
    size, bar, heavy = len(swarm.scores), np.inf, 0
    if states * alive - _count_below(swarm, states, alive, SMALLEST) <= size:
        return SMALLEST
    for attempt in range(8):  # any bar is unbiased, and these fall toward the best
        count, light = 0, 0.0
        for state in range(states):
            for weight in swarm.children[state, :alive]:
                count, light = count + (weight >= bar), light + (weight if weight < bar else 0.0)
        if count >= size or (attempt and count - heavy <= size // 64):
            break
        bar, heavy = max(light / (size - count), SMALLEST), count
    return bar


@helper
def _keep_by_weight(swarm: Swarm, variable: int, rank: int, states: int, alive: int) -> int:
    """Pivotal sampling (Deville and Tillé, 1998): light children duel for their joint chance."""
    bar, kept = _bar(swarm, states, alive), 0
    random_bits(swarm.bits, swarm.key, 0, rank, 0, states * alive + 1)
    holder, held = (0, 0), 0.0
    for particle in range(alive):
        for state in range(states):
            child, weight = (particle, state), swarm.children[state, particle]
            chance, luck = weight / bar, uniform(swarm.bits[particle * states + state])
            if chance >= 1:
                kept = _keep(swarm, variable, rank, kept, child, weight)
            elif held + chance < 1:
                held += chance
                holder = child if luck * held < chance else holder
            else:
                wins = luck * (2 - held - chance) < 1 - held
                kept = _keep(swarm, variable, rank, kept, child if wins else holder, bar)
                holder, held = holder if wins else child, held + chance - 1
    if uniform(swarm.bits[states * alive]) < held:
        kept = _keep(swarm, variable, rank, kept, holder, bar)
    return kept


@helper
def _keep(
    swarm: Swarm, variable: int, rank: int, kept: int, child: tuple[int, int], score: float
) -> int:
    if kept == len(swarm.scores):  # only rounding can overfill it
        return kept
    swarm.parents[rank, kept], swarm.digits[variable, kept] = child
    swarm.scores[kept] = score
    return kept + 1


@helper
def _follow_parents(swarm: Swarm, variable: int, rank: int, frontier: int, alive: int) -> int:
    """Bring the digits that will be read again into the children's order. Returns their count."""
    count = 0
    for other in swarm.frontier[:frontier]:
        if swarm.last_use[other] < rank:
            swarm.frontier[count], count = other, count + 1
            _reorder(swarm.digits[other], swarm.parents[rank], swarm.spare[:alive])
    swarm.frontier[count] = variable
    return count + 1


@helper
def _reorder(row: Array, places: Array, spare: Array) -> None:
    for particle in range(len(spare)):
        spare[particle] = row[places[particle]]
    for particle in range(len(spare)):
        row[particle] = spare[particle]


@helper
def _trace_back(tree: Tree, swarm: Swarm, alive: int) -> None:
    """Bring each variable's digits from the order of some earlier step into the last one's."""
    for particle in range(alive):
        swarm.parents[-1, particle] = particle
    ancestors = swarm.parents[-1]  # the root's row, which holds nothing else
    for rank in range(len(swarm.parents) - 1):  # turn each row into the ancestors after its step
        parents = swarm.parents[rank]
        for particle in range(alive):
            swarm.spare[particle] = parents[ancestors[particle]]
        for particle in range(alive):
            parents[particle], ancestors[particle] = ancestors[particle], swarm.spare[particle]
    for variable in range(len(swarm.parents) - 1):
        settled = min(swarm.last_use[variable] + 1, tree.ranks[variable])
        _reorder(swarm.digits[variable], swarm.parents[settled], swarm.spare[:alive])
