"""Run by `test_cuda.py` in a process of its own, since Numba picks its CUDA target on import."""

import sys
from types import SimpleNamespace

import numpy as np
import zoo
from numba import cuda

import pgm
from pgm.engines.cuda import chains, kernels
from pgm.engines.sweep.program import program_for
from pgm.engines.sweep.rules import Descend, Draw

PATHS = ["binary", "l1", "square", "truncated square"]


def same_as_on_the_cpu():
    """On a GPU, or in the simulator."""
    cases = [(model, "lattice") for model in PATHS]
    cases += [("binary", "torus"), ("triples", "irregular"), ("constrained", "masked")]
    for model, graph in cases:
        net = zoo.build(model, graph)
        start = zoo.allowed_state(net)
        net = net.given({net.variables[2]: np.ma.compressed(start)[2]})
        found = []
        for device in ("cpu", "cuda"):
            gibbs = pgm.Gibbs(burn_in=1, chains=2, device=device)
            cooling = pgm.Annealing(3, 2, temperatures=(2, 0.1), device=device)
            best = [
                pgm.most_probable(net, engine, start=start, seed=0)
                for engine in (pgm.ICM(device=device), cooling)
            ]
            drawn = pgm.sample(net, 2, gibbs, start=start, seed=0).indices.tolist()
            found.append([drawn, *((dict(each), each.history) for each in best)])
        assert found[0] == found[1], (model, graph)
    lanes = [pgm.Gibbs(burn_in=1, chains=16, device=device) for device in ("cpu", "cuda")]
    net = zoo.build("binary", pgm.grid((2, 2)))
    assert np.array_equal(
        *(pgm.sample(net, 1, each, start=[1] * 4, seed=0).array for each in lanes)
    )


def compiles_to_ptx():
    """No device is needed, once Numba is told what kind it would be."""
    launched = {}

    def compile_only(kernel, threads, *arguments):
        types = tuple(map(kernel.typeof_pyval, arguments))
        if (kernel, types) not in launched:
            launched[kernel, types] = cuda.compile_ptx(kernel.py_func, types, cc=(8, 0))[0]

    class OnHost(np.ndarray):
        def copy_to_host(self, target=None):
            return np.asarray(self)

    cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(8, 0))
    cuda.to_device = np.asarray
    cuda.device_array = lambda *given, order: np.zeros(*given, order).view(OnHost)
    chains.launch, chains.require, chains.most_threads = compile_only, id, lambda: 1024
    for model in PATHS:
        compiled = pgm.compile(zoo.build(model, "lattice"))
        for beta in (1.0, None):
            program = program_for(compiled.structure, beta)
            held = chains.DeviceChains(compiled, program, np.zeros((1, len(compiled)), np.int8))
            descend = Descend(np.ones((1, 1), bool), np.ones((1, 1)))
            held.sweep(Draw(np.uint64(0), 0, np.ones((1, 1))) if beta else descend, np.array([0]))
    held.positions()
    assert sum(kernel is kernels.sweep_by_color for kernel, _ in launched) == 2 * len(PATHS)
    assert all(".entry" in ptx for ptx in launched.values())
    return launched


if __name__ == "__main__":
    globals()[sys.argv[1]]()
