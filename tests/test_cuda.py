"""The CUDA kernels. Without a GPU they run in Numba's simulator, and compile to PTX."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import fit
import networkx as nx
import numpy as np
import pytest
import zoo

import pgm
from pgm.engines.devices import chains_on
from pgm.testing import check_engine


def has_gpu():
    try:
        return bool(chains_on("cuda"))
    except pgm.Unsupported:
        return False


needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="numba-cuda is missing")
needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")


def check(name, **environment):
    command = [sys.executable, Path(__file__).with_name("cuda_checks.py"), name]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@needs_numba_cuda
def test_the_simulator_gives_the_results_of_the_cpu():
    check("same_as_on_the_cpu", NUMBA_ENABLE_CUDASIM="1")


@needs_numba_cuda
def test_every_path_compiles_to_ptx():
    check("compiles_to_ptx")


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_a_clear_error():
    with pytest.raises(pgm.Unsupported, match="device='cuda' needs"):
        pgm.sample(zoo.build("binary", "lattice"), 1, pgm.Gibbs(device="cuda"))


def test_bad_devices_are_named():
    with pytest.raises(pgm.InvalidInput, match="'cpu' or 'cuda'"):
        pgm.Annealing(device="gpu")
    with pytest.raises(pgm.InvalidInput, match="needs the CPU"):
        pgm.ICM("index", device="cuda")


@needs_gpu
@pytest.mark.parametrize("model", zoo.MODELS)
def test_draws_on_a_gpu_fit_the_joint_distribution(model):
    net = zoo.build(model, nx.cycle_graph(3 if zoo.build(model, "lattice").states.most > 9 else 5))
    drawn = pgm.sample(net, 160, pgm.Gibbs(thin=25, chains=256, device="cuda"), seed=1)
    assert fit.p_value(net, drawn) > 1e-4


@needs_gpu
@pytest.mark.parametrize("engine", [pgm.ICM, pgm.Annealing, pgm.Gibbs])
def test_engines_on_a_gpu_keep_the_contract(engine):
    check_engine(engine(device="cuda"), examples=10)


@needs_gpu
@pytest.mark.parametrize("model", zoo.MODELS)
def test_many_blocks_of_threads_agree_with_the_cpu(model):
    """A GPU rounds differently, so once in a long while it may draw another state."""
    graphs = pgm.grid((61, 403)), pgm.grid((64, 90), periodic=True)
    for graph in (*graphs, nx.barabasi_albert_graph(5000, 2, seed=0)):
        net = zoo.build(model, graph)
        start = pgm.most_probable(net, pgm.ICM(sweeps=0), seed=0)
        net = net.given({net.variables[7]: start[net.variables[7]]})
        on_cpu, on_gpu = (
            [
                pgm.sample(net, 2, pgm.Gibbs(1, 1, 3, device=device), start=start, seed=0).indices,
                pgm.most_probable(net, pgm.ICM(device=device), start=start).indices,
            ]
            for device in ("cpu", "cuda")
        )
        for expected, found in zip(on_cpu, on_gpu, strict=True):
            assert np.mean(expected != found) < 1e-3
