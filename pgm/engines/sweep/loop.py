"""The sweep kernels: one update, visited color by color on a team of threads, or in index order."""

from typing import Any, NamedTuple

import numpy as np

from pgm.arrays import Array, Ints
from pgm.compiled.plan import FIXED, OFFSET, Plan
from pgm.engines.sweep import path as paths
from pgm.engines.sweep.rules import Descend, Worker, choose, pending
from pgm.jit import atomics, helper, kernel
from pgm.jit.views import stretch

# The board that a team shares. Each entry has a cache line to itself.
LINE = 16
STEP, FINISHED, CLAIMS = 0, LINE, 2 * LINE
PATIENCE = 4096  # looks at the board before a waiting thread offers its core to others


class Team(NamedTuple):
    """Threads that sweep the same chains. Share s of color c is runs `shares[c, s : s + 2]`."""

    first_chain: int
    last_chain: int
    shares: Ints
    board: Ints
    stop: Ints


@helper
def add_slot(worker: Worker, slot: Any, number: int, state: Ints, cell: int, count: int) -> None:
    """Gather the positions that a slot sees, and add it. Only this knows the topology."""
    plan, start = worker.plan, cell + slot.start
    weights = stretch(plan.weights, slot.weight_start + cell * slot.weight_step, count)
    details = stretch(plan.details, slot.detail_start + cell * slot.detail_step, count)
    if slot.source == FIXED:
        paths.add(worker.path, number, True, stretch(plan.rows, start, count), weights, details)
        return
    if slot.source == OFFSET:
        seen = stretch(state, start, count)
    else:
        seen, rows = stretch(worker.seen, 0, count), stretch(plan.rows, start, count)
        for lane in range(count):
            seen[lane] = state[np.uint32(rows[lane])]
    seen = stretch(seen, 0, count)  # again, or a GPU's compiler loses sight of a constant count
    paths.add(worker.path, number, False, seen, weights, details)


@helper
def update(
    worker: Worker, rule: Any, state: Ints, run: int, cell: int, count: int, chain: int, sweep: int
) -> None:
    """Gather, sum the field and choose, for `count` cells of a run."""
    whole, current = worker.plan.runs[run], stretch(state, cell, count)
    paths.begin(worker.path, whole.states, cell, current)
    for number in range(whole.last_slot - whole.first_slot):
        add_slot(worker, worker.plan.slots[whole.first_slot + number], number, state, cell, count)
    choose(rule, worker, run, cell, current, chain, sweep)


@kernel
def sweep_by_color(
    worker: Worker, rule: Any, states: Ints, keep_at: Ints, kept: Array, team: Team, member: int
) -> None:
    """Make `len(keep_at)` sweeps. After sweep s, copy the states to `kept[:, keep_at[s]]`, or −1.

    A sweep is a step for each color and one for the copy. Each member takes its own share of a
    step and then any that is still unclaimed, so a thread that is late holds nobody up.
    """
    plan, board = worker.plan, team.board
    colors, members = team.shares.shape[0], team.shares.shape[1] - 1
    step = 0
    while step < len(keep_at) * (colors + 1) and not atomics.load(team.stop, 0):
        sweep, color = divmod(step, colors + 1)
        for turn in range(members):
            share = (member + turn) % members
            if members > 1 and not atomics.swap_if(board, CLAIMS + LINE * share, step, step + 1):
                continue
            for chain in range(team.first_chain, team.last_chain):
                if color == colors:
                    if keep_at[sweep] >= 0:
                        _keep(plan, states[chain], kept[chain, keep_at[sweep]], share, members)
                    continue
                for run in range(team.shares[color, share], team.shares[color, share + 1]):
                    cell, count = pending(rule, chain, plan.runs[run].cell, plan.runs[run].count)
                    if count > 0 and not atomics.load(team.stop, 0):
                        update(worker, rule, states[chain], run, cell, count, chain, sweep)
            if members == 1 or atomics.increment(board, FINISHED) % members == members - 1:
                if color < colors:
                    _refresh_mirrors(plan, states[team.first_chain : team.last_chain])
                atomics.increment(board, STEP)
        step = _wait_past(step, team)


@helper
def _keep(plan: Plan, state: Ints, sample: Array, share: int, members: int) -> None:
    part = slice(len(sample) * share // members, len(sample) * (share + 1) // members)
    cells, target = plan.cell_of[part], sample[part]
    for variable in range(len(cells)):
        target[variable] = state[np.uint32(cells[variable])]


@helper
def _refresh_mirrors(plan: Plan, states: Ints) -> None:
    for chain in range(len(states)):
        for pair in range(len(plan.mirrors)):
            ghost, original = np.uint32(plan.mirrors[pair, 0]), np.uint32(plan.mirrors[pair, 1])
            states[chain, ghost] = states[chain, original]


@helper
def _wait_past(step: int, team: Team) -> int:
    looks = 0
    while atomics.load(team.board, STEP) == step and not atomics.load(team.stop, 0):
        looks += 1
        if looks > PATIENCE:
            atomics.yield_core()
    return int(atomics.load(team.board, STEP))


@kernel
def sweep_in_order(worker: Worker, rule: Descend, state: Ints, run_at: Ints, stop: Ints) -> None:
    """One sweep over the stale variables of a single chain, one at a time in index order."""
    stale = rule.stale[0]
    for variable in range(len(worker.plan.cell_of)):
        cell = worker.plan.cell_of[variable]
        if stale[np.uint32(cell)] and not atomics.load(stop, 0):
            update(worker, rule, state, run_at[cell], cell, 1, 0, 0)
