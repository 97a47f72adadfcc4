"""Tiles against the run in memory, on local threads and on a cluster of worker processes."""

import os
import signal
import subprocess
import sys
import time
from functools import partial

import dask.array as da
import distributed
import numpy as np
import pytest
import zarr
from scipy.ndimage import uniform_filter
from zoo import spin_glass

import pgm
from pgm import ICM, Annealing, Gibbs, MarkovNetwork, Potential, on_edges, on_nodes
from pgm.cli import main
from pgm.compiled.coloring import period_colors
from pgm.distributed import Spread, run_tiled
from pgm.distributed.tiling import reach
from pgm.models import ising_denoising, l1_denoising
from pgm.testing import check_engine

ENGINES = {
    "icm": ICM(),
    "two sweeps of icm": ICM(sweeps=2),
    "gibbs": Gibbs(burn_in=4, chains=1),
    "annealing": Annealing(5, 1, temperatures=(3, 0.2)),
}
ising = partial(ising_denoising, smoothness=0.6)
each_engine = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)


def spins(*shape):
    return np.random.default_rng(0).choice(np.int8([-1, 1]), shape)


def in_memory(net, engine, start, seed=3):
    if isinstance(engine, Gibbs):
        return pgm.sample(net, 1, engine, start=start, seed=seed).array[0, 0], None
    found = pgm.most_probable(net, engine, start=start, seed=seed)
    return found.array, found.energy


def assert_identical(build, inputs, chunks, engine, out, start, **options):
    tiled = [da.from_array(each, (*chunks, -1)[: each.ndim]) for each in inputs]
    found = run_tiled(build, tiled, engine, out, start=start, seed=3, **options)
    state, energy = in_memory(build(*inputs), engine, start)
    assert np.array_equal(found.array[...], state)
    assert found.energy == pytest.approx(energy)
    assert [each.name for each in out.parent.iterdir()] == [out.name]
    return found


@pytest.fixture(scope="module")
def cluster():
    # With no address, the scheduler's HTTP server would still take port 8787, which may be in use.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False}
    with distributed.LocalCluster(n_workers=2, **options) as workers:
        yield workers


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as active:
        yield active


@pytest.mark.parametrize(
    ("dimensions", "neighbors", "expected"),
    [(2, 4, [2, 2]), (2, 8, [2, 4]), (3, 6, [2, 2, 2]), (3, 26, [2, 4, 8])],
)
def test_how_far_a_sweep_reaches(dimensions, neighbors, expected):
    grid = pgm.grid((4,) * dimensions, neighbors)
    net = MarkovNetwork(grid, [on_edges(grid, pgm.potentials.potts())], states=2)
    assert reach(period_colors(net.variables, net.factors), grid.offsets, 1) == expected


@each_engine
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((37, 41), ((5, 19, 13), (7, 1, 21, 12))), ((13, 9, 20), (5, 9, 7))],
    ids=["2-D", "3-D"],
)
def test_a_cluster_gives_the_state_of_the_run_in_memory(client, tmp_path, engine, shape, chunks):
    noisy = spins(*shape)
    assert_identical(ising, [noisy], chunks, engine, tmp_path / "out", noisy, sweeps_per_round=2)


@each_engine
def test_eight_neighbors_and_256_levels_on_local_threads(tmp_path, engine):
    noisy = np.random.default_rng(0).integers(256, size=(31, 45), dtype=np.uint8)
    out = tmp_path / "out"
    found = assert_identical(
        l1_denoising, [noisy], (15, 23), engine, out, noisy, sweeps_per_round=3
    )
    assert found.array.dtype == np.uint8


def own_model(costs, guide):
    """A filter of the blocks, a hard constraint, and evidence."""
    grid = pgm.grid(guide.shape)
    weights = np.stack([uniform_filter(guide, 3, mode="nearest")] * 2).round(3)
    steps = Potential(energy=[[0, 1, np.inf], [0.5, 0, 1], [np.inf, 2, 0]])
    cliques = [
        on_nodes(grid, Potential(energy=costs, batched=True)),
        on_edges(grid, steps, weights),
    ]
    known = np.ma.masked_array(np.ones(guide.shape, int), guide < 0.9)
    return MarkovNetwork(grid, cliques, states=3).given(known).tempered(0.7)


@each_engine
def test_a_model_of_the_users_own(tmp_path, engine):
    random = np.random.default_rng(0)
    inputs, start = [random.random((25, 30, 3)), random.random((25, 30))], np.ones((25, 30), int)
    assert_identical(own_model, inputs, (13, 15), engine, tmp_path / "out", start, margin=1)


def test_icm_needs_no_start(tmp_path):
    assert_identical(ising, [spins(30, 30)], (16, 16), ICM(), tmp_path / "out", None)


def stiff_in_one_corner(noisy, stiffness):
    grid, align = pgm.grid(noisy.shape), pgm.potentials.product()
    cliques = [on_nodes(grid, align, observed=noisy), on_edges(grid, align, [stiffness] * 2)]
    return MarkovNetwork(grid, cliques, states=[-1, 1])


@pytest.mark.parametrize("stiffest", [1e3, 1e9])
def test_all_tiles_take_the_path_of_the_whole(tmp_path, stiffest):
    noisy, stiffness = spins(40, 40), np.full((40, 40), 0.4)
    stiffness[-2, -2] = stiffest
    inputs, out = [noisy, stiffness], tmp_path / "out"
    assert_identical(stiff_in_one_corner, inputs, (20, 20), ENGINES["gibbs"], out, noisy)


def dying_once(marker, block):
    if block.shape[0] > 20 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return ising(block)


def test_a_killed_worker_changes_nothing(client, tmp_path):
    noisy, engine, marker = spins(60, 40), ENGINES["gibbs"], tmp_path / "died"
    build = partial(dying_once, marker)
    options = {"start": noisy, "seed": 3, "chunks": (20, 20)}
    found = run_tiled(build, noisy, engine, tmp_path / "out", **options)
    assert marker.exists()
    assert np.array_equal(found.array[...], in_memory(ising(noisy), engine, noisy)[0])


def interrupted_halfway(fraction):
    if fraction > 0.5:
        raise KeyboardInterrupt


def test_an_interrupted_run_resumes_unless_its_input_has_changed(tmp_path):
    noisy, engine, out = spins(40, 40), ENGINES["gibbs"], tmp_path / "out"
    source = zarr.create_array(tmp_path / "in", data=noisy, chunks=(20, 20))
    run = partial(run_tiled, ising, source, engine, out, start=source, sweeps_per_round=1)
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupted_halfway)
    assert not out.exists()
    found = run()
    assert (found.resumed, found.rounds) == (2, 5)
    assert np.array_equal(found.array[...], in_memory(ising(noisy), engine, noisy, found.seed)[0])
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupted_halfway)
    source[...] = -noisy
    with pytest.raises(pgm.InvalidInput, match="have changed"):
        run()
    assert run().resumed == 0


def periodic(block):
    grid = pgm.grid(block.shape, periodic=True)
    return MarkovNetwork(grid, [on_edges(grid, pgm.potentials.product())], states=[-1, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"engine": ICM("index")}, "index order"),
        ({"engine": pgm.GraphCut()}, "ICM, Gibbs or Annealing"),
        ({"engine": Gibbs()}, "chains=1"),
        ({"engine": Annealing(chains=1)}, "temperatures"),
        ({"build": periodic}, "cannot wrap"),
        ({"build": lambda block: None}, "must return a MarkovNetwork"),
        ({"start": np.zeros((30, 30))}, "none of the states"),
        ({"start": np.ones((30, 31))}, r"shape \(30, 31\)"),
        ({"stored_as": [1, 1]}, "distinct"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(tmp_path, change, message):
    noisy = spins(30, 30)
    call = {"build": ising, "inputs": noisy, "engine": ICM(), "start": noisy, "chunks": (15, 15)}
    with pytest.raises(pgm.Error, match=message):
        run_tiled(out=tmp_path / "out", **call | change)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out", "out.partial"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "thesis.txt").write_text("mine")
    with pytest.raises(pgm.FileError):
        run_tiled(ising, spins(30, 30), ICM(), tmp_path / "out")
    assert (tmp_path / name / "thesis.txt").read_text() == "mine"


def test_a_killed_command_leaves_no_result_and_the_rerun_completes(cluster, tmp_path, capsys):
    noisy, out = spins(24, 24, 24), tmp_path / "out.zarr"
    zarr.create_array(tmp_path / "in.zarr", data=np.uint8(noisy > 0) * 200, chunks=(12, 24, 24))
    command = ["denoise", str(tmp_path / "in.zarr"), str(out), "--smoothness", "0.2"]
    command += ["--engine", "gibbs", "--sweeps", "30", "--scheduler", cluster.scheduler_address]
    with subprocess.Popen([sys.executable, "-m", "pgm", *command]) as process:
        while process.poll() is None and not list(tmp_path.glob("out.zarr.partial/*-3")):
            time.sleep(0.01)
        process.kill()
    assert not out.exists()
    assert main(command) == 0
    assert "resumed" in capsys.readouterr().err
    net = ising_denoising(noisy, smoothness=0.2)
    expected = in_memory(net, Gibbs(burn_in=29, chains=1), noisy, 0)[0]
    assert np.array_equal(zarr.open_array(out, mode="r")[...], (expected > 0) * 200)


def test_the_command_does_not_make_a_store_of_a_typo(tmp_path, capsys):
    assert main(["denoise", str(tmp_path / "typo.zarr"), str(tmp_path / "out.zarr")]) == 2
    assert "typo.zarr" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_copies_keep_the_contract():
    class Copies:
        most_probable = Spread(ICM(), 2).most_probable
        sample = Spread(Gibbs(20, chains=2), 2).sample

    assert min(check_engine(Copies(), examples=5).values()) > 0


def test_copies_give_the_same_on_threads_and_on_a_cluster(cluster):
    net = spin_glass(12, 0.5)

    def answers():
        best = pgm.most_probable(net, Spread(Annealing(20, 2), 3), seed=0)
        drawn = pgm.sample(net, 30, Spread(Gibbs(chains=2), 3), seed=0)
        return best.array, drawn.array, pgm.sample(net, 5, start=drawn).array

    local = answers()
    with distributed.Client(cluster):
        assert all(map(np.array_equal, answers(), local))
    assert len({chain.tobytes() for chain in local[1]}) == 6
    assert pgm.marginals(net, Spread(Gibbs(chains=2), 2), seed=0).converged
