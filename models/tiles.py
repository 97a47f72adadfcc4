"""Work on a picture in overlapping tiles, so that memory stays small and all cores are busy."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

HEIGHT, WIDTH, HALO = 256, 512, 12


def by_tiles(
    job: Callable[[np.ndarray, int], tuple[Any, Any]],
    planes: np.ndarray,
    progress: Callable[[float], object],
) -> tuple[np.ndarray, np.ndarray]:
    """Piece together the estimates and spreads that `job(tile, number)` gives for each tile."""
    estimate = np.empty(planes.shape, np.float32)
    spread = np.zeros(planes.shape, np.float32)  # takes no memory unless it is written to
    spans = _spans(planes.shape[1], HEIGHT), _spans(planes.shape[2], WIDTH)
    tiles = [tuple(zip(*pair, strict=True)) for pair in itertools.product(*spans)]

    def work(number: int) -> None:
        outer, core, inner = tiles[number]
        found, doubt = job(planes[:, *outer], number)
        estimate[:, *core] = found[:, *inner]
        if np.any(doubt):
            spread[:, *core] = doubt[:, *inner]

    pool = ThreadPoolExecutor(min(numba.config.NUMBA_NUM_THREADS, 8))
    try:
        for done, _ in enumerate(pool.map(work, range(len(tiles))), 1):
            progress(done / len(tiles))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return estimate, spread


def _spans(side: int, wanted: int) -> list[tuple[slice, slice, slice]]:
    """Each tile with its halo, its core, and where that core lies within the tile."""
    count = max(round(side / wanted), 1)
    spans = []
    for first, last in itertools.pairwise(side * n // count for n in range(count + 1)):
        low = max(first - HALO, 0)
        spans.append((slice(low, last + HALO), slice(first, last), slice(first - low, last - low)))
    return spans
