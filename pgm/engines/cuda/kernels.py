"""The kernels. They only share out the work; `update` does it."""

from typing import Any

from numba import cuda

from pgm.arrays import Array, Floats, Ints
from pgm.compiled.plan import Plan
from pgm.engines.cuda.launching import device_kernel
from pgm.engines.cuda.scratch import WIDTH, own
from pgm.engines.sweep.loop import update
from pgm.engines.sweep.rules import Worker, pending


@device_kernel
def sweep_by_color(
    worker: Worker, rule: Any, states: Ints, keep_at: Ints, kept: Array, pieces: int
) -> None:
    """Like the CPU's. A run is cut into at most so many `pieces`, which divide the threads.

    One launch makes all the sweeps, since a launch takes longer than most colors do.
    """
    plan, grid = worker.plan, cuda.cg.this_grid()
    thread, teams = cuda.grid(1), cuda.gridsize(1) // pieces
    team, piece = thread // pieces, thread % pieces
    in_registers, in_memory, part = own(worker, thread), own(worker, thread), own(rule, piece)
    for sweep in range(len(keep_at)):
        for color in range(len(plan.color_starts) - 1):
            first = plan.color_starts[color]
            runs = plan.color_starts[color + 1] - first
            chain, run = team // runs, team % runs
            more_chains, more_runs = teams // runs, teams % runs
            while chain < len(states):
                whole, state = plan.runs[first + run], states[chain]
                edge = whole.cell - whole.cell % WIDTH + piece * WIDTH
                cell = max(edge, whole.cell)
                count = min(edge + WIDTH, whole.cell + whole.count) - cell
                if count > 0 and pending(part, chain, cell, count)[1] > 0:
                    # A constant count unrolls the loops over lanes, and so frees them from memory.
                    if count == WIDTH and (whole.ticket + cell - whole.cell) & 3 == 0:
                        update(in_registers, part, state, first + run, cell, WIDTH, chain, sweep)
                    else:
                        update(in_memory, part, state, first + run, cell, count, chain, sweep)
                chain, run = chain + more_chains, run + more_runs
                if run >= runs:
                    chain, run = chain + 1, run - runs
            grid.sync()
            if len(plan.mirrors):
                _refresh_mirrors(plan, states)
                grid.sync()
        if keep_at[sweep] >= 0:
            _keep(plan, states, kept[:, keep_at[sweep]])
            grid.sync()


@device_kernel
def fill(array: Array, value: int) -> None:
    for item in range(cuda.grid(1), len(array), cuda.gridsize(1)):
        array[item] = value


@device_kernel
def place(plan: Plan, positions: Ints, states: Ints) -> None:
    for item in range(cuda.grid(1), positions.size, cuda.gridsize(1)):
        chain, variable = divmod(item, len(plan.cell_of))
        states[chain, plan.cell_of[variable]] = positions[chain, variable]
    cuda.cg.this_grid().sync()
    _refresh_mirrors(plan, states)


@device_kernel
def read(plan: Plan, states: Ints, positions: Ints) -> None:
    _keep(plan, states, positions)


@device_kernel
def collect(gains: Floats, totals: Floats) -> None:
    """Move `gains[piece, chain, run]` into `totals[chain, run]`, summing in a fixed order."""
    for item in range(cuda.grid(1), totals.size, cuda.gridsize(1)):
        chain, run = divmod(item, totals.shape[1])
        totals[chain, run] = 0.0
        for piece in range(len(gains)):
            totals[chain, run] += gains[piece, chain, run]
            gains[piece, chain, run] = 0.0


@cuda.jit(device=True)  # type: ignore[untyped-decorator]
def _refresh_mirrors(plan: Plan, states: Ints) -> None:
    for item in range(cuda.grid(1), len(states) * len(plan.mirrors), cuda.gridsize(1)):
        chain, pair = divmod(item, len(plan.mirrors))
        states[chain, plan.mirrors[pair, 0]] = states[chain, plan.mirrors[pair, 1]]


@cuda.jit(device=True)  # type: ignore[untyped-decorator]
def _keep(plan: Plan, states: Ints, positions: Ints) -> None:
    for item in range(cuda.grid(1), len(states) * len(plan.cell_of), cuda.gridsize(1)):
        chain, variable = divmod(item, len(plan.cell_of))
        positions[chain, variable] = states[chain, plan.cell_of[variable]]
