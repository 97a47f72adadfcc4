"""What tempering needs: a model that melts, and the temperatures at which it changes."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgm.arrays import Floats, Ints, frozen
from pgm.compiled.model import Compiled, Structure
from pgm.engines.contract import Run
from pgm.engines.melting import energy_scale
from pgm.engines.starts import allowed_starts
from pgm.engines.sweep.chains import Chains
from pgm.engines.sweep.program import is_narrow, program_for
from pgm.engines.sweep.rules import Draw

HOTTEST = 0.01  # the largest energy of a clique, at the temperature where the survey begins
PER_OCTAVE, MOST_STOPS = 4, 200
SURVEY_STREAM = 1 << 60  # the survey's sweeps are numbered from here
MEASURING = 2.0  # rough nanoseconds for each place of each clique, without lanes to share it
STEP = 3e5  # rough nanoseconds that any step takes, counted like the work that two cores share
MOST_SWEEPS = 6


def softened(model: Compiled) -> Compiled:
    """The model with a penalty in place of each ban, so that all states are connected when hot."""
    structure = model.structure
    if not structure.hard:
        return model
    bans = sum(each.count * max(each.shape, default=1) for each in structure.factors if each.hard)
    penalty = 2 * energy_scale(model) + (3 + math.log(bans)) * model.temperature
    factors = list(structure.factors)
    for number, each in enumerate(factors):
        if each.hard:
            assert each.tables is not None
            ceiling = each.magnitude + penalty / max(each.scale.min(), 1e-200)
            factors[number] = replace(each, tables=frozen(np.minimum(each.tables, ceiling)))
    return Compiled(Structure(structure.states, factors), model.evidence, model.temperature)


class Bath:
    """Rows of `width` chains, with a temperature for each row, on a model that forbids nothing.

    An inverse temperature of 1 is the model's own.
    """

    def __init__(self, model: Compiled, run: Run, starts: Ints, width: int) -> None:
        self._model, self._key, self._width = model, run.key, width
        program = program_for(model.structure, 1 / model.temperature, 2 * width)
        self.chains = Chains(model, program, starts)
        self._groups = width // program.replicas
        sweeping = program.costs[-1] + 1.0
        measuring = MEASURING * len(model.flat.variables) * math.sqrt(program.replicas)
        self._sweeps = int(np.clip(measuring / sweeping, 1, MOST_SWEEPS))
        self._measuring = measuring * len(self.chains.states)
        self.cost = self._sweeps * sweeping * len(self.chains.states) + self._measuring + STEP

    def step(self, number: int, betas: Floats) -> Floats:
        """Sweep for about as long as it takes to measure, and return `energies[row, chain]`."""
        per_group = np.repeat(betas / self._model.temperature, self._groups * self._sweeps)
        rule = Draw(self._key, number * MOST_SWEEPS, per_group.reshape(-1, self._sweeps))
        self.chains.sweep(rule, np.full(self._sweeps, -1))
        return self.energies()

    def energies(self) -> Floats:
        return self.chains.energies(self._model.flat, self._measuring).reshape(-1, self._width)


class Path(NamedTuple):
    """Inverse temperatures from 0 to 1, and the thermodynamic length up to each: ∫ sd(E) dβ.

    Distributions that are a length of 1 apart overlap well.
    """

    betas: Floats
    lengths: Floats

    @property
    def length(self) -> float:
        return float(self.lengths[-1])

    def at(self, shares: Floats) -> Floats:
        """The inverse temperatures at these shares of the way."""
        return np.interp(shares * self.length, self.lengths, self.betas)


def survey(model: Compiled, run: Run) -> Path:
    """Cool a few chains quickly, and watch the spread of their energies."""
    span = max(energy_scale(model) / model.temperature / HOTTEST, 2.0)
    stops = min(math.ceil(PER_OCTAVE * math.log2(span)), MOST_STOPS)
    betas = np.append(0, np.geomspace(1 / span, 1, stops))
    width = 16 if is_narrow(model.structure, 16) else 4
    bath = Bath(model, run, allowed_starts(model, run, None, 2 * width), width)
    # Chains that have frozen in different modes differ by more than they would in equilibrium.
    most = np.append(np.inf, 2 * math.sqrt(len(model) + 1) / betas[1:])
    spreads = [_spread(bath.energies())]
    for number, beta in enumerate(betas[1:]):
        if run.remaining > 0:
            spreads.append(_spread(bath.step(SURVEY_STREAM + number, np.full(2, beta))))
        else:
            spreads.append(spreads[-1])
    rates = np.minimum(spreads, most)
    steps = (rates[1:] + rates[:-1]) / 2 * np.diff(betas) + 0.1 / stops
    return Path(betas, np.append(0, steps.cumsum()))


def _spread(energies: Floats) -> float:
    size = np.abs(energies).max() or 1.0
    return float(size * (energies / size).std(ddof=1))
