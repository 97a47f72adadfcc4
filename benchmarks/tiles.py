"""Tiled runs beside the same run in memory. Reading, building and writing count on both sides."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import psutil
import zarr

import pgm
from benchmarks.harness import Row, duration, seconds, times
from pgm.distributed import run_tiled
from pgm.memory import in_units

CHUNKS = 128, 128, 128
GIBBS = pgm.Gibbs(burn_in=9, chains=1)
build = partial(pgm.models.ising_denoising, smoothness=0.6)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        noisy, out = _volume(Path(folder, "in.zarr"), 384), Path(folder, "out.zarr")
        for name, engine in (("10 Gibbs sweeps", GIBBS), ("ICM", pgm.ICM())):
            tiled = partial(run_tiled, build, noisy, engine, out, start=noisy, seed=0)
            whole = partial(_in_memory, noisy, engine, Path(folder, "whole.zarr"))
            ours, peer = seconds(tiled, whole, repeats=1)
            same = (da.from_zarr(out) == da.from_zarr(Path(folder, "whole.zarr"))).all().compute()
            figures = duration(ours), f"in memory {duration(peer)}"
            ratio = f"{times(ours / peer)} the time, {'identical' if same else 'DIFFERENT'}"
            yield Row(f"384³ in 128³ tiles, {name}", *figures, ratio, "≤ 2×")
        yield _held_to_a_gigabyte(_volume(Path(folder, "large.zarr"), 512), out)


def _volume(path: Path, side: int) -> zarr.Array:
    """Wavy layers, with a tenth of the voxels flipped."""
    x, y, z = (da.arange(side, chunks=128)[:, *[None] * n] / 9 for n in (2, 1, 0))
    flipped = da.random.default_rng(0).random((side,) * 3, chunks=CHUNKS) < 0.1
    clean = da.sin(x) + da.sin(y) + da.sin(z) > 0
    da.where(clean ^ flipped, 1, -1).astype(np.int8).to_zarr(path)
    return zarr.open_array(path, mode="r")


def _in_memory(source: zarr.Array, engine: object, out: Path) -> None:
    noisy = source[...]
    if engine is GIBBS:
        state = pgm.sample(build(noisy), 1, engine, start=noisy, seed=0).array[0, 0]
    else:
        state = pgm.most_probable(build(noisy), engine, start=noisy).array
    zarr.create_array(out, data=state.astype(np.int8), chunks=CHUNKS, overwrite=True)


def _held_to_a_gigabyte(noisy: zarr.Array, out: Path) -> Row:
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "1GB"}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        before, began = client.run(_peak), time.perf_counter()
        run_tiled(build, noisy, GIBBS, out, start=noisy, seed=0)
        taken, after = time.perf_counter() - began, client.run(_peak)
    assert before.keys() == after.keys(), "a worker was restarted"
    ours = f"{duration(taken)}, {in_units(max(after.values()))} a worker at peak"
    return Row("512³ on two workers, 10 Gibbs sweeps", ours, "", "", "≤ 1 GB")


def _peak() -> int:
    status = Path(f"/proc/{psutil.Process().pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])
