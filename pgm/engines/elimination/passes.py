"""The kernels that pass messages up a tree, and probabilities or states down it.

Messages are energies, which cannot overflow or underflow. A node with *heat* w eliminates its
variable by −w ln Σ exp(−E / w): that is a sum at 1, and a minimum at 0.
"""

from typing import Any

import numpy as np

from pgm.arrays import Array, Floats, Ints
from pgm.engines.elimination import blocks
from pgm.engines.elimination.blocks import Work
from pgm.engines.elimination.greedy import END
from pgm.engines.elimination.schedule import NODE, SCRATCH, TARGET
from pgm.engines.elimination.tree import Tree
from pgm.jit import atomics, helper, kernel
from pgm.jit.exponentials import fine_decay, fine_log
from pgm.jit.philox import philox, pick


@kernel
def find_floors(tree: Tree, work: Work) -> None:
    """Each clique's least energy among the states that are left."""
    for table in range(tree.first_joint):
        scope = tree.variables[tree.starts[table] : tree.starts[table + 1]]
        last = scope[-1] if len(scope) else len(tree.sizes) - 1
        stride = tree.strides[tree.starts[table + 1] - 1] if len(scope) else 0
        positions, floor, more = tree.members[tree.first[last] :][: tree.sizes[last]], np.inf, True
        while more and not atomics.load(work.stop, 0):
            row = blocks.entry(tree, work, table, work.digits) - stride * positions[0]
            for position in positions:
                floor = min(floor, tree.scales[table] * tree.energies[row + stride * position])
            more = blocks.advance(tree, work.digits, scope[:-1])
        work.floors[table] = floor


@kernel
def send_up(tree: Tree, work: Work, steps: Ints, heats: Floats) -> None:
    """Compute these nodes' messages."""
    for step in range(len(steps)):
        number, scratch = steps[step, NODE], steps[step, SCRATCH]
        node, message, heat = tree.nodes[number], tree.first_message + number, heats[number]
        separator = tree.variables[tree.starts[message] : tree.starts[message + 1]]
        varying, lanes, floors = (
            blocks.open_node(tree, work, number, separator),
            node.lanes,
            work.summed,
        )
        for lane in range(lanes):
            floors[lane] = np.inf
        for first in range(scratch, scratch + node.size, lanes):
            blocks.fill_block(tree, work, node, varying)
            blocks.weigh_block(work, node, heat)
            for lane in range(lanes if heat else 0):
                work.lowest[lane] -= heat * fine_log(work.total[lane])
            part = work.arena[first:]
            for lane in range(lanes):
                part[lane] = energy = work.lowest[lane]
                floors[lane] = energy if energy < floors[lane] else floors[lane]
            if not _next_block(tree, work, node, separator):
                return
        floor = np.inf
        for lane in range(lanes):
            floor = min(floor, floors[lane])
        work.places[message], work.floors[message] = steps[step, TARGET], floor
        source, target = work.arena[scratch:], work.arena[steps[step, TARGET] :]
        for at in range(node.size):
            target[at] = source[at] - (floor if floor < np.inf else 0.0)


@helper
def _next_block(tree: Tree, work: Work, node: Any, separator: Ints) -> bool:
    """False if the pass must stop."""
    work.digits[node.variable] = 0
    work.progress[0] += node.states * node.lanes
    blocks.advance(tree, work.digits, separator[: node.outer])
    return not atomics.load(work.stop, 0)


@kernel
def spread_down(tree: Tree, work: Work, steps: Ints, heats: Floats) -> None:
    """Replace the joints and messages that these nodes consume by their posterior probabilities.

    A node's own message has been replaced already, and `per_state` gets its variable's marginal.
    """
    work.arena[0] = 1.0
    for step in range(len(steps)):
        number, scratch = steps[step, NODE], steps[step, SCRATCH]
        node, message = tree.nodes[number], tree.first_message + number
        separator = tree.variables[tree.starts[message] : tree.starts[message + 1]]
        varying, lanes = blocks.open_node(tree, work, number, separator), node.lanes
        _clear(work.summed[: node.states * lanes])
        _clear(work.arena[scratch : scratch + node.inflow])
        for first in range(work.places[message], work.places[message] + node.size, lanes):
            blocks.fill_block(tree, work, node, varying)
            blocks.weigh_block(work, node, heats[number])
            _to_probabilities(work, node, work.arena[first:])
            draft = scratch  # these inputs are still being read, so their posteriors wait here
            for index, table in enumerate(work.varying[:varying]):
                if table >= tree.first_joint:
                    _pour(tree, work, node, work.block, table, work.offsets[index * lanes :], draft)
                    draft += tree.volumes[table]
            if not _next_block(tree, work, node, separator):
                return
        _close_node(tree, work, node, separator, scratch)
        for state in range(node.states):
            marginal = _sum(work.summed[state * lanes :][:lanes])
            work.per_state[work.state_starts[number] + state] = marginal


@helper
def _to_probabilities(work: Work, node: Any, posterior: Floats) -> None:
    lanes, factor = node.lanes, work.total
    for lane in range(lanes):  # a total is 1 or more, or 0 where all is forbidden
        factor[lane] = posterior[lane] / (factor[lane] if factor[lane] > 1 else 1.0)
    for state in range(node.states):
        row, summed = work.block[state * lanes :], work.summed[state * lanes :]
        for lane in range(lanes):
            row[lane] *= factor[lane]
            summed[lane] += row[lane]


@helper
def _close_node(tree: Tree, work: Work, node: Any, separator: Ints, draft: int) -> None:
    table = node.first_input
    while table >= tree.first_joint:  # the cliques come last
        posterior = work.arena[work.places[table] :][: tree.volumes[table]]
        if blocks.varies(tree, node, separator, table):
            drafted = work.arena[draft:]
            for at in range(len(posterior)):
                posterior[at] = drafted[at]
            draft += len(posterior)
        else:
            _clear(posterior)
            blocks.lane_offsets(tree, table, separator[node.outer :], work.offsets)
            _pour(tree, work, node, work.summed, table, work.offsets, work.places[table])
        table = tree.next_input[table]
    work.digits[node.variable] = 0


@helper
def _pour(
    tree: Tree, work: Work, node: Any, block: Floats, table: int, offsets: Array, place: int
) -> None:
    """Add a block's probabilities to the entries that they fall in, of a table laid at `place`."""
    lanes = node.lanes
    for state in range(node.states):
        work.digits[node.variable], row = state, block[state * lanes :][:lanes]
        at = blocks.entry(tree, work, table, work.digits) - work.places[table]
        target = work.arena[place + at :]
        if offsets[lanes - 1] == 0:
            target[0] += _sum(row)
        elif blocks.is_contiguous(tree, table, offsets, lanes):
            for lane in range(lanes):
                target[lane] += row[lane]
        else:
            for lane in range(lanes):
                target[offsets[lane]] += row[lane]


@helper
def _clear(values: Floats) -> None:
    for at in range(len(values)):
        values[at] = 0.0


@helper
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@kernel
def choose_down(tree: Tree, work: Work, steps: Ints, digits: Ints, pinned: int) -> None:
    """Give each of these nodes below number `pinned` its best digit, given those above it.

    `per_state` gets how much more energy each digit would cost.
    """
    for step in range(len(steps)):
        number = steps[step, NODE]
        if number < pinned:
            regrets = work.per_state[work.state_starts[number] : work.state_starts[number + 1]]
            digits[tree.nodes[number].variable] = _regrets(tree, work, number, digits, regrets)


@kernel
def draw_down(
    tree: Tree, work: Work, steps: Ints, heats: Floats, digits: Ints, key: np.uint64, first: int
) -> None:
    """Draw these nodes' digits in each row of `digits`, which holds the draws from `first` on."""
    for row in range(len(digits)):
        draw = np.uint64(first + row)
        for step in range(0 if atomics.load(work.stop, 0) else len(steps)):
            node, heat = tree.nodes[steps[step, NODE]], heats[steps[step, NODE]]
            weights = work.block[: node.states]
            _regrets(tree, work, steps[step, NODE], digits[row], weights)
            for state in range(node.states):
                weights[state] = fine_decay(weights[state] / heat)
            words = philox(key, np.uint64(node.variable), draw, draw >> np.uint64(32), np.uint64(0))
            digits[row, node.variable] = pick(weights, np.uint32(words[0]))


@helper
def _regrets(tree: Tree, work: Work, number: int, digits: Ints, regrets: Floats) -> int:
    """Fill in each digit's energy above the best one's, and return that one."""
    node = tree.nodes[number]
    table, best = node.first_input, 0
    _clear(regrets)
    while table != END:
        for state in range(node.states):
            digits[node.variable] = state
            at = blocks.entry(tree, work, table, digits)
            regrets[state] += blocks.energy_at(tree, work, table, at)
        table = tree.next_input[table]
    for state in range(node.states):
        best = state if regrets[state] < regrets[best] else best
    lowest = regrets[best]
    for state in range(node.states):
        regrets[state] -= lowest
    return best
