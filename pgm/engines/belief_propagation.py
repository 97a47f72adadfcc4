"""Loopy belief propagation."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgm.arrays import Floats, Ints, brief, positive_number, whole_number
from pgm.compiled.model import Compiled
from pgm.compiled.pairwise import Pairwise
from pgm.engines.contract import Beliefs, Estimate, Minimum, Run
from pgm.engines.feasibility import allowed_state, none_exists
from pgm.engines.messages.decoding import Decoder
from pgm.engines.messages.joints import joint_in_clique, table_of
from pgm.engines.messages.layout import Layout, zeros
from pgm.engines.messages.odds import Odds, PassOdds
from pgm.engines.messages.products import PassWeights, passing_weights, to_energies
from pgm.engines.messages.propagation import Believe, Bethe, Least, Propagate, new_mail
from pgm.engines.messages.sums import weights_of
from pgm.engines.messages.sweeper import BACKWARD, FORWARD, Sweeper, rounds
from pgm.errors import Infeasible, InvalidInput, NotFound

DAMPINGS = 0.0, 0.5, 0.75, 0.9
PATIENCE = 2  # rounds without headway before the next of the dampings


@dataclass(frozen=True)
class BeliefPropagation:
    """Sum-product and max-product message passing, on cliques of any size (Pearl, 1988).

    On a tree it is exact, in one pass each way. On loops the marginals, and the Bethe estimate of
    ln Z, are often close but have no bound. `converged` says only that the messages came to rest:
    where a model has several modes, they may rest on one. An iteration sweeps forward and back and
    uses each message as soon as it is new. Potts edges and distances need no table; see `TRWS`.

    `Solution.history` holds the best energy after each round of iterations.

    Args:
        iterations: The most iterations to make. Each sends a message both ways along every edge.
        damping: The share of a message's old energies that stays, from 0 up to 1. By default it
            starts at 0, and rises whenever the messages make no headway.
        tolerance: The messages are at rest once none would change by more than this fraction.
    """

    iterations: int = 500
    damping: float | None = None
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        whole_number(self.iterations, "iterations", 1)
        positive_number(self.tolerance, "tolerance")
        if self.damping not in (None, 0) and positive_number(self.damping, "damping") >= 1:
            raise InvalidInput(f"damping must be less than 1, not {brief(self.damping)}")

    def marginals(
        self, model: Compiled, run: Run, *, joints: Sequence[Sequence[int]] = ()
    ) -> Beliefs:
        layout, odds = _laid_out(model)
        wanted = [joint_in_clique(layout, scope) for scope in joints]
        sums = (None if wanted else odds) or _Rows(layout)
        doubt = self._sum(layout, sums, run)
        probabilities = sums.probabilities()
        if np.isnan(probabilities).any():
            raise none_exists(model)
        tables = [
            table_of(joint, layout, sums.believed, probabilities)
            for joint in wanted
            if isinstance(sums, _Rows)
        ]
        return Beliefs(probabilities, not (layout.core or doubt), not doubt, tables, doubt=doubt)

    def log_partition(self, model: Compiled, run: Run) -> Estimate:
        layout, odds = _laid_out(model)
        sums = odds or _Rows(layout)
        with contextlib.suppress(Infeasible):
            doubt = self._sum(layout, sums, run)
            value = -(layout.view.constant + sums.free_energy())
            if math.isfinite(value):
                exact = not (layout.core or doubt)
                return Estimate(value, exact=exact, converged=not doubt, doubt=doubt)
        return Estimate(-math.inf, exact=True)

    def most_probable(self, model: Compiled, run: Run, *, start: Ints | None = None) -> Minimum:
        layout = Layout(Pairwise(model, None))
        decoder, mail = Decoder(layout, run, start), new_mail(layout)

        def decode() -> None:
            decoder.decode(mail.boxes, mail.messages, mail.cavities)

        rule = Propagate(mail, Least(), np.zeros(len(layout)))
        doubt = self._gather(layout, rule, layout.nanoseconds, run, decode)
        if not decoder.history:
            decode()
        decoder.repair()
        return decoder.minimum(optimal=not (layout.core or doubt))

    def _sum(self, layout: Layout, sums: "Odds | _Rows", run: Run) -> str:
        """Pass all the messages. The result says why they are not at rest, if they are not."""
        model = layout.view.model
        if layout.view.constant == math.inf:
            raise none_exists(model)
        if layout.core:  # around loops, messages can miss a contradiction
            with contextlib.suppress(NotFound):
                allowed_state(model, np.zeros(len(model), np.int32), run.part(0.2))
        doubt = self._gather(layout, sums.rule, sums.nanoseconds, run.part(0.95), lambda: None)
        if layout.core < len(layout):
            everything = Sweeper(layout, 0, len(layout), sums.nanoseconds)
            if not everything.sweep(sums.rule._replace(descending=True), [FORWARD], run.deadline):
                return doubt or "time ran out"
        return doubt

    def _gather(
        self,
        layout: Layout,
        rule: Propagate | PassOdds | PassWeights,
        nanoseconds: float,
        run: Run,
        look: Callable[[], None],
    ) -> str:
        """Send up the hanging trees' messages, then iterate on the loops with a `look` at times."""
        trees = Sweeper(layout, layout.core, len(layout), nanoseconds)
        if not trees.sweep(rule, [BACKWARD], run.deadline):
            return "time ran out"
        if layout.core == 0:
            return ""
        loops, moves = Sweeper(layout, 0, layout.core, nanoseconds), rule.moves[: layout.core]
        dampings = list(DAMPINGS if self.damping is None else [float(self.damping)])
        calmest, stalls = math.inf, 0
        for length in rounds(self.iterations, run, growth=2):
            damped = rule._replace(damping=dampings[0])
            whole = loops.sweep(damped, [FORWARD, BACKWARD], run.deadline, length)
            look()
            if not whole:
                return "time ran out"
            if moves.max() <= self.tolerance:
                return ""
            unrest = float(np.minimum(moves, 1).mean())
            calmest, stalls = min(calmest, unrest), 0 if unrest < calmest else stalls + 1
            if stalls == PATIENCE and len(dampings) > 1:
                calmest, stalls, dampings = math.inf, 0, dampings[1:]
        restless = np.count_nonzero(moves > self.tolerance)
        return f"the messages of {restless:,} of {len(layout):,} variables were still changing"


def _laid_out(model: Compiled) -> tuple[Layout, Odds | None]:
    """A binary model's layout is small, and costs as much as 20 iterations, so the last is kept."""
    layout, odds = model.structure.prepared.get(Odds, (None, None))
    if layout is None or layout.view.model is not model:
        layout = Layout(Pairwise(model, None))
        if (odds := Odds.of(layout)) is None:
            return layout, None
        model.structure.prepared[Odds] = layout, odds
    return layout, odds.afresh()


class _Rows:
    """Like `Odds`, for any model."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._weights = layout, weights_of(layout)
        mail = new_mail(layout)
        mild = passing_weights(layout, mail, self._weights)
        self.rule = mild or Propagate(mail, self._weights, np.zeros(len(layout)))
        self.nanoseconds = 2 * layout.nanoseconds
        self._sweeper = Sweeper(layout, 0, len(layout), self.nanoseconds)

    @cached_property
    def believed(self) -> Believe:
        if isinstance(self.rule, PassWeights):
            to_energies(self.rule.mail.messages)
        rows = (zeros(len(self._layout.graph.unary), "the beliefs") for _ in range(2))
        rule = Believe(self.rule.mail, next(rows), next(rows), np.zeros(len(self._layout)))
        self._sweeper.sweep(rule, [FORWARD])
        return rule

    def probabilities(self) -> Floats:
        return self._layout.by_variable(self.believed.probabilities)

    def free_energy(self) -> float:
        self._sweeper.sweep(Bethe(self.believed, self._weights), [FORWARD])
        return float(self.believed.free_energies.sum())
