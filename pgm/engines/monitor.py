"""Judge chains from draws that stream past and are not kept.

Each chain is cut into 16 batches, and into 2 halves. The spread of the batches' means around the
mean of all draws gives the Monte Carlo error (replicated batch means: Gupta and Vats, 2020), and
that of the halves gives R-hat.
"""

import math

import numpy as np

from pgm import memory
from pgm.arrays import Array, Floats, Ints, brief
from pgm.compiled.model import Compiled
from pgm.engines.contract import Run
from pgm.engines.diagnostics import MOST_R_HAT, ROUNDING, Diagnostics, r_hat
from pgm.engines.population import energies
from pgm.jit import kernel

BATCHES = 16
FEWEST_DRAWS = 100  # in each chain, for a verdict
MOST_ERROR = 0.05  # in a probability, which is a tenth of the largest spread that one can have
STATE_BY_STATE = 1 << 24  # the most counts for all chains; past it, values are judged
ENERGY_POINTS = 512
CHEAP_ENERGIES = 1 << 23  # cliques summed, over all chains and points

TOO_FEW = f"it takes {FEWEST_DRAWS} draws in each chain to tell"
TOGETHER = "it takes several chains that begin apart to tell; leave out the start, or give several"


def begin_apart(start: Ints | None, chains: int) -> bool:
    """Whether there are chains that could disagree. Those that begin alike also agree if stuck."""
    return chains > 1 and (start is None or (start.ndim == 2 and bool((start != start[0]).any())))


class Monitor:
    """Sums of *features*: of each state's indicator if `by_state`, or else of each value.

    With two states, the indicator of the second is enough.
    """

    def __init__(self, model: Compiled, chains: int) -> None:
        states = model.structure.states
        self._model, self._chains = model, chains
        self.by_state = states.most <= 2 or chains * len(model) * states.most <= STATE_BY_STATE
        self._shape = len(model), states.most if self.by_state and states.most > 2 else 1
        memory.require((16 * chains + 96) * math.prod(self._shape), "checking the chains")
        self.has_values = states.numeric and len(states.domains) == 1
        values = states.domains[0].array if self.has_values else np.arange(states.most)
        self._origin, self._values = float(values[0]), values.astype(float) - float(values[0])

    def expect(self, draws: int, run: Run) -> None:
        """Start afresh, for so many draws in each chain, or as many as the time allows."""
        self._expected, self._run, self._seconds = draws, run, run.remaining
        self._batches, self._halves = (_Pieces(self._chains, self._shape) for _ in range(2))
        self._all = _Pieces(1, self._shape)
        self._squares = np.zeros(0 if self.by_state else self._shape[0])
        self._energy = _EnergyTrace(self._model, self._chains, draws)
        self._batch = self.draws = 0

    def add(self, positions: Ints) -> None:
        """Take in `positions[chain, draw, variable]`."""
        self._energy.add(positions, self.draws)
        while positions.shape[1]:
            end = (self._batch + 1) * self._expected // BATCHES
            count = max(end - self.draws, 0) if self._batch < BATCHES - 1 else positions.shape[1]
            part, positions = positions[:, :count], positions[:, count:]
            self._sum(part)
            if positions.shape[1]:
                self._move_to(self._batch + 1)
        self._move_to(min(int(self._run.used(self._seconds) * BATCHES), BATCHES - 1))

    def _sum(self, positions: Ints) -> None:
        for draws, sums in zip(positions, self._batches.sums, strict=True):
            draws = np.ascontiguousarray(draws)
            if not self.by_state:
                _sum_values(draws, self._values, sums.reshape(-1), self._squares)
            elif self._shape[1] == 1:
                _sum_positions(draws, sums.reshape(-1))
            else:
                count_states(draws, sums)
        self._batches.length += positions.shape[1]
        self.draws += positions.shape[1]

    def _move_to(self, batch: int) -> None:
        if batch > self._batch:
            self._batches.close(self._halves)
            if 2 * batch // BATCHES > 2 * self._batch // BATCHES:
                self._halves.close(self._all)
            self._batch = batch

    def means(self) -> Floats:
        """`[variable, feature]`, over all draws. No more can be added after this."""
        self._move_to(BATCHES)
        return self._all.sums[0] / (self.draws * self._chains)  # type: ignore[no-any-return]

    def moments(self) -> tuple[Floats, Floats]:
        """Each variable's mean and spread, where values are judged."""
        means = self.means()
        return means[:, 0] + self._origin, np.sqrt(self._variances(means)[:, 0])

    def _variances(self, means: Floats) -> Floats:
        squares = means if self.by_state else self._squares[:, None] / (self.draws * self._chains)
        return np.maximum(squares - means**2, 0)

    def diagnostics(self) -> Diagnostics | None:
        """None if there are too few draws to cut up."""
        means, count, halves = self.means(), self.draws * self._chains, self._halves
        if self.draws < BATCHES or halves.closed < 2:
            return None
        variances, length = self._variances(means), count / halves.closed
        noise, between = ROUNDING * (variances + means**2), halves.variance_of_means(means, count)
        within = (variances - between * (1 - 1 / halves.closed)) * length / (length - 1)
        r_hats = r_hat(between, within, length, noise)
        squared_errors = self._batches.variance_of_means(means, count) / self._batches.closed
        # Where the halves differ by more than that explains, batches are too short to trust.
        by_halves, chance = between / halves.closed, 1 + 2 * math.sqrt(2 / (halves.closed - 1))
        slow = (r_hats > MOST_R_HAT) | (by_halves > chance * squared_errors)
        squared_errors = np.maximum(squared_errors, by_halves * slow)
        free, moved = self._model.sizes > 1, (variances > noise).any(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            ess = np.minimum(variances.sum(axis=1) / squared_errors.sum(axis=1), count)
        return Diagnostics(
            r_hat=r_hats.max(axis=1),
            ess=np.where(moved, ess, np.where(free, self._chains, count)),
            error=np.maximum(np.sqrt(squared_errors.max(axis=1)), free * self._step() / count),
            by_state=self.by_state,
            energy=self._energy.points,
            energy_step=self._energy.step,
            draws=self.draws,
        )

    def _step(self) -> float:
        """The least difference between two values of a feature."""
        return 1.0 if self.by_state else float(np.diff(np.sort(self._values)).min())

    def failure(self, found: Diagnostics | None) -> str:
        """The check that the chains failed, if they are long enough to tell and failed one."""
        if found is None or found.draws < FEWEST_DRAWS:
            return ""
        if (apart := found.r_hat > MOST_R_HAT).any():
            return f"R-hat is above {MOST_R_HAT} for {self._worst(apart, found.r_hat)}"
        points = found.energy.shape[1]  # few of them make R-hat noisy
        if points >= 8 and found.energy_r_hat > math.sqrt(MOST_R_HAT**2 + 8 / points):
            return f"R-hat of the energy is {found.energy_r_hat:.3g}"
        width = 1.0 if self.by_state else np.maximum(2 * self.moments()[1], self._step())
        if (rough := found.error > MOST_ERROR * width).any():
            return f"the Monte Carlo error is large for {self._worst(rough, found.error)}"
        return ""

    def _worst(self, failed: Array, scores: Floats) -> str:
        worst = int(np.where(failed, scores, 0).argmax())
        name = brief(self._model.structure.states.variables[worst])
        return f"{failed.sum():,} of {len(failed):,} variables ({scores[worst]:.3g} for {name})"


def unproven(found: Diagnostics | None, apart: bool) -> str:
    """Why passing the checks would mean nothing, if so."""
    return TOO_FEW if found is None or found.draws < FEWEST_DRAWS else "" if apart else TOGETHER


class _Pieces:
    """The sums over the current piece of each chain, and Σ sum² / length over the closed ones."""

    def __init__(self, chains: int, shape: tuple[int, int]) -> None:
        self.sums, self._squares = np.zeros((chains, *shape)), np.zeros(shape)
        self.length = self.closed = 0

    def close(self, larger: "_Pieces") -> None:
        """End the current pieces, and add them to the larger ones."""
        if self.length:
            sums, wholes = (each.sums.reshape(len(each.sums), -1) for each in (self, larger))
            _close(sums, self.length, self._squares.reshape(-1), wholes)
            larger.length += self.length
            self.length, self.closed = 0, self.closed + len(sums)

    def variance_of_means(self, means: Floats, draws: int) -> Floats:
        variances: Floats = np.maximum(self._squares / draws - means**2, 0)
        return variances * (self.closed / (self.closed - 1))


class _EnergyTrace:
    """The energy of every `step`-th draw. The step doubles whenever there are too many."""

    def __init__(self, model: Compiled, chains: int, draws: int) -> None:
        cliques = sum(each.count for each in model.structure.factors)
        affordable = cliques * chains * min(draws, ENERGY_POINTS) // CHEAP_ENERGIES
        self._model, self.points = model, np.empty((chains, 0))
        # An energy costs many sweeps, and on a short run no verdict rests on it.
        fewest = 32 if draws >= FEWEST_DRAWS else 1
        self.step = max(min(affordable, draws // fewest, 64), 1)

    def add(self, positions: Ints, first: int) -> None:
        while first + positions.shape[1] > ENERGY_POINTS * self.step:
            self.points, self.step = self.points[:, ::2], 2 * self.step
        chains, count, variables = (due := positions[:, -first % self.step :: self.step]).shape
        if count:
            found = energies(self._model, due.reshape(chains * count, variables), chains)
            self.points = np.hstack([self.points, found.reshape(chains, count)])


STRIP = 512  # variables whose sums stay in the cache while the draws go by


@kernel
def count_states(draws: Ints, counts: Floats) -> None:
    for first in range(0, draws.shape[1], STRIP):
        strip = counts[first : first + STRIP]
        for draw in range(len(draws)):
            positions = draws[draw, first : first + STRIP]
            for variable in range(len(positions)):
                strip[variable, np.uint32(positions[variable])] += 1


@kernel
def _sum_positions(draws: Ints, sums: Floats) -> None:
    for first in range(0, draws.shape[1], STRIP):
        strip = sums[first : first + STRIP]
        for draw in range(len(draws)):
            positions = draws[draw, first : first + STRIP]
            for variable in range(len(positions)):
                strip[variable] += positions[variable]


@kernel
def _sum_values(draws: Ints, values: Floats, sums: Floats, squares: Floats) -> None:
    for draw in range(len(draws)):
        for variable in range(len(sums)):
            value = values[np.uint32(draws[draw, variable])]
            sums[variable] += value
            squares[variable] += value * value


@kernel
def _close(sums: Floats, length: int, squares: Floats, wholes: Floats) -> None:
    for chain in range(len(sums)):
        own, whole = sums[chain], wholes[chain % len(wholes)]
        for feature in range(len(own)):
            squares[feature] += own[feature] * own[feature] / length
            whole[feature] += own[feature]
            own[feature] = 0
