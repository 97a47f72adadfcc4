"""Belief propagation beside PGMax, and the bounds of TRW-S."""

import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pgm
from benchmarks import middlebury
from benchmarks.harness import Row, duration, seconds, times

ITERATIONS = 20
PEER = Path(__file__).with_name("pgmax_peer.py")


def rows() -> Iterator[Row]:
    yield from _propagation_rows()
    yield from _reweighting_rows()


def _propagation_rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    spins = random.normal(0, 0.3, (2 * 256 * 255, 1, 1)) * np.array([[1, -1], [-1, 1]])
    yield _propagation("binary, 256²", 256, spins, 5)
    yield _propagation("16 states, Potts, 128²", 128, 1 - np.eye(16), 20)
    yield _propagation("16 states, one arbitrary table, 128²", 128, random.normal(size=(16, 16)), 5)
    each = random.normal(size=(2 * 128 * 127, 16, 16))
    yield _propagation("16 states, a table for each edge, 128²", 128, each, 5)


def _propagation(work: str, side: int, tables: np.ndarray, target: int) -> Row:
    """Neither side's time includes declaring the model. Ours includes laying out the messages."""
    grid, states = pgm.grid((side, side)), tables.shape[-1]
    own = np.random.default_rng(1).normal(size=(side * side, states))
    cliques = [
        pgm.on_nodes(grid, pgm.Potential(energy=own, batched=True)),
        pgm.on_edges(grid, pgm.Potential(energy=tables, batched=tables.ndim == 3)),
    ]
    net = pgm.MarkovNetwork(grid, cliques, states=states)
    engine = pgm.BeliefPropagation(ITERATIONS, damping=0, tolerance=1e-300)  # never stop early
    with warnings.catch_warnings(action="ignore", category=pgm.ConvergenceWarning):
        [ours] = seconds(partial(pgm.marginals, net, engine))
        found = pgm.marginals(net, engine)
    assert not found.converged, "it made fewer iterations than the peer"
    peer, theirs = _pgmax(own, np.array(grid.edges) @ [side, 1], tables)
    apart = np.abs(found.array.reshape(own.shape) - theirs).mean()
    ratio = f"{times(peer / ours)}, marginals {apart:.0e} apart"
    work = f"{ITERATIONS} BP iterations, {work}"
    return Row(work, duration(ours), f"PGMax {duration(peer)}", ratio, f"≥ {target}×")


def _pgmax(own: np.ndarray, edges: np.ndarray, tables: np.ndarray) -> tuple[float, np.ndarray]:
    if "PGMAX_PYTHON" not in os.environ:
        raise SystemExit("set PGMAX_PYTHON to a Python that has PGMax, as `make bench` does")
    with tempfile.TemporaryDirectory() as folder:
        model = {"own": own, "edges": edges, "tables": tables, "iterations": ITERATIONS}
        np.savez(Path(folder, "model.npz"), **model)
        subprocess.run([os.environ["PGMAX_PYTHON"], PEER, folder], check=True)
        with np.load(Path(folder, "peer.npz")) as peer:
            return float(peer["seconds"]), peer["marginals"]


def _reweighting_rows() -> Iterator[Row]:
    """The default engine, given longer, beside its own bound."""
    for name, limit in (("tsukuba", 5), ("venus", 10), ("penguin", 20)):
        pgm.most_probable(middlebury.PROBLEMS[name](), seed=0, time_limit=2)  # loads the kernels
        began = time.perf_counter()
        found = pgm.most_probable(middlebury.PROBLEMS[name](), seed=0, time_limit=limit)
        ours = f"{found.energy:,.0f} in {duration(time.perf_counter() - began)}"
        gap = f"{found.energy / found.lower_bound - 1:+.3%}"
        yield Row(name, ours, f"its own bound {found.lower_bound:,.0f}", gap, "≤ 0.5%")
