"""Replica exchange."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Bools, Floats, Ints, whole_number
from pgm.compiled.model import Compiled
from pgm.engines.contract import Run
from pgm.engines.markov_chain import MarkovChain, Walker
from pgm.engines.sweep.program import is_narrow
from pgm.engines.thermal import Bath, softened, survey
from pgm.jit import kernel
from pgm.jit.philox import philox, uniform

SPACING = 1.1  # the thermodynamic length between rungs at which about half of the swaps succeed
MOST_RUNGS = 128
TUNING = 16, 32, 64  # sweeps in each round
TUNING_STREAM = 1 << 59  # their numbers begin here
FEWEST_ARRIVALS = 50
LANES = 16


@dataclass(frozen=True)
class ParallelTempering(MarkovChain):
    """Gibbs chains on a ladder of temperatures, which swap states (Geyer, 1991).

    States that are renewed at the hot end find their way down to the model's own temperature, so
    the draws cross between modes. Even and odd pairs of rungs swap in turn, and the ladder is tuned
    until all pairs swap equally often (Syed and others, 2022). Hard constraints melt too, yet no
    draw breaks one. A run is not `converged` until 50 states have come down the whole ladder.

    A ladder needs about √n rungs for n variables, so it suits models of up to a few thousand.

    Args:
        burn_in: Sweeps to discard at the start. Each is a few of Gibbs on every rung, and a swap.
        thin: Sweeps from one draw to the next.
        chains: Independent ladders. The default is 16 on a small model, and otherwise 4.
        draws: Draws from each chain that `marginals` counts, as for `Gibbs`.
        rungs: Temperatures in a ladder. The default comes from a trial, and is at most 128.
    """

    rungs: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rungs is not None:
            whole_number(self.rungs, "rungs", 2)

    def default_chains(self, model: Compiled) -> int:
        return LANES if is_narrow(model.structure, LANES) else 4

    def walker(self, model: Compiled, run: Run, starts: Ints, saved: Any) -> Walker:
        soft = softened(model)
        if saved is not None and saved.suits(model, starts, self.rungs):
            return _Ladders(model, soft, run, saved, starts)
        path = survey(soft, run.part(0.05, 1))
        rungs = self.rungs or min(math.ceil(path.length / SPACING) + 1, MOST_RUNGS)
        betas = path.at(np.linspace(1, 0, rungs))
        betas[-1] = path.betas[1] / 16
        if model.structure.hard:
            betas = np.append(1.0, betas)
        memory.require(
            16 * len(betas) * starts.size, f"{len(betas)} rungs of {len(starts)} ladders"
        )
        upper = np.tile(starts, (len(betas) - 1, 1))
        climb = _Climb(betas, upper, np.zeros((len(betas), len(starts)), bool), 0)
        ladders = _Ladders(model, soft, run, climb, starts)
        ladders.tune(run.part(0.15))
        return ladders


class _Climb(NamedTuple):
    """All that ladders need to continue, beside their coldest states."""

    betas: Floats  # coldest first
    upper: Ints  # the states on the other rungs
    fresh: Bools  # [rung, ladder]: whether a state was at the hot end later than at the cold
    arrivals: int

    def suits(self, model: Compiled, starts: Ints, rungs: int | None) -> bool:
        """Whether it may serve a network that could differ from the one that it came from."""
        guarded = bool(self.betas[0] == self.betas[1])
        alike = self.fresh.shape[1] == len(starts) and guarded == model.structure.hard
        alike &= rungs in (None, len(self.betas) - guarded)
        return bool(alike and (self.upper < model.structure.states.sizes).all())


class _Ladders(Walker):
    """With hard constraints, the lowest rung only waits, and swaps with an allowed state above."""

    def __init__(self, model: Compiled, soft: Compiled, run: Run, climb: _Climb, starts: Ints):
        self._model, self._key, self._guarded = model, run.part(1, 2).key, model.structure.hard
        self._betas, self._fresh, self._arrivals = climb.betas, climb.fresh.copy(), climb.arrivals
        self._bath = Bath(soft, run, np.concatenate([starts, climb.upper]), len(starts))
        self._chains, self.cost = self._bath.chains, self._bath.cost
        self._rung = len(self._chains.states) // len(self._betas)  # rows of `states` in each

    def sweep(self, first: int, keep_at: Ints) -> Ints:
        kept = []
        for number, place in enumerate(keep_at.tolist(), first):
            self._step(number)
            if place >= 0:
                kept.append(self._chains.positions(slice(self._rung)))
        return np.stack(kept, axis=1) if kept else np.empty((0, 0, 0), np.int8)

    def tune(self, run: Run) -> None:
        """Move the rungs so that all pairs refuse equally often."""
        number, low = TUNING_STREAM, int(self._guarded)
        for sweeps in TUNING:
            refusals = np.zeros(len(self._betas) - 1)
            for _ in range(sweeps):
                if run.remaining <= 0:
                    return
                refusals += 1 - np.exp(np.minimum(self._step(number), 0)).mean(axis=1)
                number += 1
            barrier = np.append(0, np.cumsum(refusals[low:] / sweeps + 0.02))
            evenly = np.linspace(0, barrier[-1], len(barrier))
            self._betas[low:] = np.interp(evenly, barrier, self._betas[low:])
        self._arrivals = 0

    def _step(self, number: int) -> Floats:
        """Returns the log odds of a swap, as `[pair, ladder]`."""
        chains, rung = self._chains, self._rung
        waiting = chains.states[: rung * self._guarded].copy()
        energies = self._bath.step(number, self._betas)
        odds = (self._betas[1:, None] - self._betas[:-1, None]) * (energies[1:] - energies[:-1])
        if self._guarded:
            chains.states[:rung] = waiting
            banned = chains.energies(self._model.constraints, rows=slice(rung, 2 * rung)) == np.inf
            odds[0] = np.where(banned, -np.inf, 0)
        lanes = chains.program.replicas
        states = chains.states.reshape(
            len(self._betas), rung, chains.states.shape[1] // lanes, lanes
        )
        self._arrivals += _exchange(states, self._fresh, odds, self._key, number)
        return odds

    def saved(self) -> _Climb:
        upper = self._chains.positions(slice(self._rung, None))
        return _Climb(self._betas, upper, self._fresh.copy(), self._arrivals)

    def doubt(self) -> str:
        if self._arrivals >= FEWEST_ARRIVALS:
            return ""
        return f"only {self._arrivals} states came down all {len(self._betas)} rungs"


@kernel
def _exchange(states: Ints, fresh: Bools, odds: Floats, key: np.uint64, number: int) -> int:
    """Swap `states[rung, row, :, lane]` with the next rung's by chance, on every other rung.

    Returns how many fresh states have reached the cold end.
    """
    arrivals, step = 0, np.uint64(number)
    for ladder in range(odds.shape[1]):
        row, lane = divmod(ladder, states.shape[3])
        marks = fresh[:, ladder]
        for rung in range(number % 2, len(odds), 2):
            words = philox(key, np.uint64(rung), np.uint64(ladder), step, step >> np.uint64(32))
            if math.log(uniform(np.uint32(words[0]))) < odds[rung, ladder]:
                lower, upper = states[rung, row, :, lane], states[rung + 1, row, :, lane]
                for cell in range(len(lower)):
                    lower[cell], upper[cell] = upper[cell], lower[cell]
                marks[rung], marks[rung + 1] = marks[rung + 1], marks[rung]
        arrivals += marks[0]
        marks[0], marks[-1] = False, True
    return arrivals
