"""Cluster sampling."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Array, Bools, Floats, Ints, position_type
from pgm.compiled.model import Compiled
from pgm.engines.contract import Run
from pgm.engines.couplings import couplings_of
from pgm.engines.markov_chain import MarkovChain, Walker
from pgm.jit import atomics, helper, kernel
from pgm.jit.philox import pick, random_bits
from pgm.jit.threads import run_shared, stop_flag, thread_count
from pgm.jit.views import at

BLOCK = 1024  # edges or variables that get their random bits at once


@dataclass(frozen=True)
class SwendsenWang(MarkovChain):
    """Flip whole clusters of variables at once (Swendsen and Wang, 1987).

    A sweep bonds each content edge with probability 1 − exp(−|coupling|), and then draws a new
    state for each cluster of bonded variables, given its fields. Near a phase transition and below
    it, that mixes where `Gibbs` takes ages. It does not help on frustrated models, and where fields
    are strong, `Gibbs` is faster.

    It takes any two-state model of pairs, and Potts edges of any strength among k states, on any
    graph and with any one-variable cliques. The only hard edges that it takes are "equal" and, for
    two states, "different".

    Args:
        burn_in: Sweeps to discard at the start.
        thin: Sweeps from one draw to the next.
        chains: Independent chains. The default is 4, or as many as the start has.
        draws: Draws from each chain that `marginals` counts, as for `Gibbs`.
    """

    def walker(self, model: Compiled, run: Run, starts: Ints, saved: Any) -> Walker:
        return _Clusters(model, run, starts)


class Bonds(NamedTuple):
    """An edge is content if its ends are equal just when it `attracts`."""

    first: Ints
    second: Ints
    attracts: Bools
    limits: Array  # a content edge bonds if 32 random bits are at most this
    fields: Floats  # [variable, position]; it has no rows if all are flat


class Desk(NamedTuple):
    """One thread's scratch space."""

    parents: Array  # a forest, in which no parent has a higher number than its child
    shifts: Ints  # how far each root's cluster moves along the states, in a circle
    costs: Floats  # [root, shift]
    bits: Array
    bonded: Array


class _Clusters(Walker):
    def __init__(self, model: Compiled, run: Run, starts: Ints) -> None:
        first, second, strengths, fields = couplings_of(model, "SwendsenWang")
        limits = np.ceil(-np.expm1(-np.abs(strengths)) * 2.0**32) - 1
        live, flat = limits >= 0, (fields == fields[:, :1]).all()
        columns = first[live], second[live], strengths[live] > 0, limits[live].astype(np.uint32)
        self._bonds = Bonds(*columns, fields[:0] if flat else fields)
        self._model, self._key = model, run.key
        self._states = starts.astype(position_type(model.structure.states.most), order="C")
        self.cost = len(starts) * (50.0 + 4 * len(first) + 4 * len(model) + self._bonds.fields.size)
        threads = min(thread_count(), len(starts))
        memory.require(threads * (8 * len(model) + self._bonds.fields.nbytes), "the clusters")
        self._desks = [self._desk() for _ in range(threads)]

    def _desk(self) -> Desk:
        count, (bits, bonded) = len(self._model), np.empty((2, BLOCK + 8), np.uint32)
        parents, shifts = np.empty(count, np.uint32), np.empty_like(self._states[0])
        return Desk(parents, shifts, np.empty_like(self._bonds.fields), bits, bonded)

    def sweep(self, first: int, keep_at: Ints) -> Ints:
        (chains, variables), stop = self._states.shape, stop_flag()
        kept = np.empty((chains, int(keep_at.max()) + 1, variables), self._states.dtype)
        shared = self._bonds, self._key, first, self._states, keep_at, kept, stop

        def job(thread: int, low: int, high: int) -> None:
            _sweeps(*shared, self._desks[thread], low, high)

        run_shared(job, chains, self.cost * len(keep_at), stop)
        return self._model.with_evidence(kept)


@kernel
def _sweeps(
    bonds: Bonds,
    key: np.uint64,
    first_sweep: int,
    states: Ints,
    keep_at: Ints,
    kept: Ints,
    stop: Ints,
    desk: Desk,
    low: int,
    high: int,
) -> None:
    """Sweep the chains from `low` to `high`. Each sweep has two streams of random bits."""
    size = bonds.fields.shape[1]
    for chain in range(low, high):
        state = states[chain]
        for sweep in range(len(keep_at)):
            if atomics.load(stop, 0):
                return
            stream = 2 * (first_sweep + sweep)
            _form_clusters(bonds, desk, state, key, chain, stream)
            _sum_fields(bonds.fields, desk, state)
            _draw_shifts(desk, size, key, chain, stream + 1)
            for variable in range(len(state)):
                moved = state[variable] + desk.shifts[desk.parents[variable]]
                state[variable] = moved if moved < size else moved - size
            if keep_at[sweep] >= 0:
                sample = kept[chain, keep_at[sweep]]
                for variable in range(len(state)):
                    sample[variable] = state[variable]


@helper
def _form_clusters(
    bonds: Bonds, desk: Desk, state: Ints, key: np.uint64, chain: int, stream: int
) -> None:
    """Leave each variable's root as its parent."""
    parents, bonded = desk.parents, desk.bonded
    for variable in range(len(parents)):
        parents[variable] = variable
    for begin in range(0, len(bonds.first), BLOCK):
        first, second = bonds.first[begin : begin + BLOCK], bonds.second[begin:]
        attracts, limits, count = bonds.attracts[begin:], bonds.limits[begin:], 0
        random_bits(desk.bits, key, chain, stream, begin, len(first))
        for edge in range(len(first)):  # listed without a branch, which would be a coin toss
            content = (state[at(first[edge])] == state[at(second[edge])]) == attracts[edge]
            bonded[at(count)] = edge
            count += content & (desk.bits[edge] <= limits[edge])
        for place in range(count):
            _unite(parents, at(first[bonded[place]]), at(second[bonded[place]]))
    for variable in range(len(parents)):
        parents[variable] = parents[parents[variable]]


@helper
def _unite(parents: Array, a: np.uint32, b: np.uint32) -> None:
    """Hang the higher root under the lower. Two steps are nearly always enough to find them."""
    above_a, above_b = parents[parents[a]], parents[parents[b]]
    while (parents[above_a] != above_a) | (parents[above_b] != above_b):
        parents[above_a] = parents[parents[above_a]]
        parents[above_b] = parents[parents[above_b]]
        above_a, above_b = parents[above_a], parents[above_b]
    root = min(above_a, above_b)
    parents[max(above_a, above_b)] = parents[a] = parents[b] = root


@helper
def _sum_fields(fields: Floats, desk: Desk, state: Ints) -> None:
    size = fields.shape[1]
    for variable in range(len(fields)):
        root = desk.parents[variable]
        for shift in range(size):
            moved = state[variable] + shift
            own = fields[variable, at(moved if moved < size else moved - size)]
            desk.costs[root, shift] = own if root == variable else own + desk.costs[root, shift]


@helper
def _draw_shifts(desk: Desk, size: int, key: np.uint64, chain: int, stream: int) -> None:
    for begin in range(0, len(desk.shifts), BLOCK):
        shifts = desk.shifts[begin : begin + BLOCK]
        random_bits(desk.bits, key, chain, stream, begin, len(shifts))
        for place in range(len(shifts)):
            shifts[place] = (np.uint64(desk.bits[place]) * np.uint64(size)) >> np.uint64(32)
        for place in range(len(shifts) if len(desk.costs) else 0):
            if desk.parents[begin + place] == begin + place:
                shifts[place] = _draw(desk.costs[begin + place], desk.bits[place])


@helper
def _draw(costs: Floats, bits: np.uint32) -> int:
    """A place with probability in proportion to exp(−cost). It overwrites the costs."""
    least = np.inf
    for cost in costs:
        least = min(least, cost)
    for place in range(len(costs)):
        costs[place] = np.exp(least - costs[place])
    return pick(costs, bits)
