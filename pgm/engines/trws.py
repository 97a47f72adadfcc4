"""Sequential tree-reweighted message passing."""

import math
from dataclasses import dataclass

import numpy as np

from pgm.arrays import Floats, Ints, chunks, positive_number, whole_number
from pgm.compiled.model import Compiled
from pgm.compiled.pairwise import Pairwise
from pgm.engines.contract import Minimum, Run
from pgm.engines.messages.decoding import Decoder
from pgm.engines.messages.layout import Layout
from pgm.engines.messages.reweighting import reweighting
from pgm.engines.messages.sweeper import BACKWARD, FORWARD, Sweeper, rounds

STALLED = 1e-4  # the share of the gap that an iteration must close, on average over a round
NEGLIGIBLE = 1e-9  # of the energy: the most rounding error that a proof of optimality may rest on


@dataclass(frozen=True)
class TRWS:
    """A state of low energy and a lower bound, for pairwise cliques (Kolmogorov, 2006).

    The bound never falls, and on pictures it often comes within a fraction of a percent of the
    energy. Where the two meet, as on any tree, the state is `optimal`. An edge with k states at
    each end costs O(k) if it is Potts or a linear or quadratic distance, truncated or not, and
    otherwise O(k²). It stops early once neither the bound nor the energy makes headway.

    `Solution.history` holds the best energy after each round of iterations.

    Args:
        iterations: The most iterations to make. Each sends a message both ways along every edge.
        gap: Stop once the energy is within this fraction of the bound, such as 0.005.
    """

    iterations: int = 200
    gap: float = 0.0

    def __post_init__(self) -> None:
        whole_number(self.iterations, "iterations", 1)
        if self.gap != 0:
            positive_number(self.gap, "gap")

    def most_probable(self, model: Compiled, run: Run, *, start: Ints | None = None) -> Minimum:
        layout = Layout(Pairwise(model, "TRWS"))
        decoder, rule, proof = Decoder(layout, run, start), reweighting(layout), _Proof(layout)
        trees = Sweeper(layout, layout.core, len(layout), layout.nanoseconds)
        whole = trees.sweep(rule, [BACKWARD], run.deadline)
        if layout.core == 0 or not whole:
            decoder.decode(rule.boxes, rule.messages)
            return decoder.minimum(optimal=whole)
        loops = Sweeper(layout, 0, layout.core, layout.nanoseconds)
        best, bound, gap = decoder.best, -math.inf, math.inf
        for length in rounds(self.iterations, run):
            if loops.sweep(rule, [FORWARD, BACKWARD], run.deadline, length):
                bound = max(bound, proof.bound(rule.gains))
            decoder.decode(rule.boxes, rule.messages)
            gap, earlier = best.energy - bound, gap
            near = gap <= self.gap * abs(bound) or proof.meets(bound, best.energy)
            if near or (length > 3 and earlier - gap <= STALLED * length * gap):
                break
        decoder.repair()
        return decoder.minimum(bound, proof.meets(bound, best.energy))


class _Proof:
    """Turns what the nodes contribute into a bound that holds despite rounding."""

    def __init__(self, layout: Layout) -> None:
        view, edges = layout.view, layout.view.edges
        self._constant = view.constant
        self._slack = layout.rounding
        parts = edges.scales, edges.caps, edges.tables, view.unary
        self._whole = self._slack < 0.25 and all(map(_is_whole, parts))

    def bound(self, gains: Floats) -> float:
        bound = float(gains.sum()) - self._slack
        return self._constant + (math.ceil(bound) - self._slack if self._whole else bound)

    def meets(self, bound: float, energy: float) -> bool:
        return energy - bound <= min(2 * self._slack, NEGLIGIBLE * max(abs(energy), 1))


def _is_whole(values: Floats) -> bool:
    return all((values[part] == np.rint(values[part])).all() for part in chunks(len(values)))
