"""Each path of the sweep against the plain tables, without any randomness."""

import numpy as np
import pytest
import zoo

import pgm
from pgm.engines.sweep import path as paths
from pgm.engines.sweep.chains import Chains
from pgm.engines.sweep.loop import add_slot
from pgm.engines.sweep.program import program_for
from pgm.jit import kernel

QUANTILES = 1 << 12
EVEN_BITS = ((np.arange(QUANTILES) + 0.5) * 2**32 / QUANTILES).astype(np.uint32)
EXTREME_BITS = np.array([0, 1, 2, 2**31 - 1, 2**31, 2**32 - 129, 2**32 - 2, 2**32 - 1], np.uint32)


@kernel
def _draw_each(worker, state, run, cell, beta, bits, drawn):
    whole = worker.plan.runs[run]
    slots = whole.last_slot - whole.first_slot
    for index in range(len(bits)):
        paths.begin(worker.path, whole.states, cell, state[cell : cell + 1])
        for number in range(slots):
            add_slot(worker, worker.plan.slots[whole.first_slot + number], number, state, cell, 1)
        paths.draw(worker.path, slots, beta, bits[index:], drawn[index : index + 1])


def draws(net, state, bits):
    """For each variable, the position that each of these random words would give it."""
    model, beta = pgm.compile(net), 1 / net.temperature
    program = program_for(model.structure, beta)
    chains = Chains(model, program, net.positions(state, "")[None])
    for name, cell in zip(net.variables, program.plan.cell_of, strict=True):
        drawn = np.empty(len(bits), np.int32)
        _draw_each(
            chains._worker(0), chains.states[0], program.run_at[cell], cell, beta, bits, drawn
        )
        yield name, drawn


def assert_draws_follow_the_conditionals(net, state):
    for name, drawn in draws(net, state, np.concatenate([EVEN_BITS, EXTREME_BITS])):
        expected = np.array(list(net.conditional(name, state).values()))
        shares = np.bincount(drawn[:QUANTILES], minlength=len(expected)) / QUANTILES
        assert shares == pytest.approx(expected, abs=1.1 / QUANTILES)
        assert expected[drawn].min() > 0


def path_of(net):
    return type(program_for(pgm.compile(net).structure, 1 / net.temperature).new_path()).__name__


@pytest.mark.parametrize("graph", zoo.GRAPHS)
@pytest.mark.parametrize("model", zoo.MODELS)
def test_draws_follow_the_conditional(model, graph):
    net = zoo.build(model, graph)
    assert path_of(net) == zoo.MODELS[model][1]
    for seed, temperature in enumerate([1, 0.3, 50]):
        assert_draws_follow_the_conditionals(
            net.tempered(temperature), zoo.allowed_state(net, seed)
        )


@pytest.mark.parametrize("temperature", [1e-9, 1e-4, 1e6, 1e20])
@pytest.mark.parametrize("model", zoo.MODELS)
def test_draws_are_right_at_any_magnitude(model, temperature):
    net = zoo.build(model, "lattice")
    assert_draws_follow_the_conditionals(net.tempered(temperature), zoo.allowed_state(net))


def test_a_large_constant_does_not_swamp_other_cliques():
    huge = pgm.Clique(["a", "b"], pgm.Potential(energy=1e15 + np.eye(3)))
    small = pgm.Clique(["a"], pgm.Potential(energy=[0, 0.01, 0.02]))
    net = pgm.MarkovNetwork(["a", "b"], [huge, small], states=3)
    drawn = dict(draws(net, {"a": 0, "b": 0}, EVEN_BITS))["a"]
    weights = np.exp([-1, -0.01, -0.02])
    assert np.bincount(drawn) / QUANTILES == pytest.approx(weights / weights.sum(), abs=1e-3)


@pytest.mark.parametrize("states", [2, 3])
def test_thousands_of_cliques_on_one_variable(states):
    random = np.random.default_rng(0)
    spokes = pgm.on_scopes([(0, leaf) for leaf in range(1, 3001)], pgm.potentials.potts(), 0.05)
    net = pgm.MarkovNetwork(range(3001), [spokes], states=states)
    state = random.integers(states, size=3001)
    _, drawn = next(draws(net, state, EVEN_BITS))
    expected = list(net.conditional(0, state).values())
    assert np.bincount(drawn, minlength=states) / QUANTILES == pytest.approx(expected, abs=1e-3)


def test_sixteen_bit_levels_need_no_table():
    noisy = np.random.default_rng(0).integers(65536, size=(3, 3))
    net = pgm.models.l1_denoising(noisy, 0.002, 0.001, levels=65536)
    assert path_of(net) == "Linear"
    for name, drawn in draws(net, noisy, EVEN_BITS):
        expected = np.cumsum(list(net.conditional(name, noisy).values()))
        found = np.cumsum(np.bincount(drawn, minlength=65536)) / QUANTILES
        assert np.abs(found - expected).max() < 10 / QUANTILES


def test_a_table_that_only_resembles_a_formula_is_not_taken_for_one():
    table = np.abs(np.subtract.outer(np.arange(64.0), np.arange(64.0))) * 0.1
    grid = pgm.grid((3, 3))

    def path_with(table):
        return path_of(
            pgm.MarkovNetwork(grid, [pgm.on_edges(grid, pgm.Potential(energy=table))], 64)
        )

    assert path_with(table) == "Linear"
    table[40, 17] += 1e-9
    assert path_with(table) == "Dense"
