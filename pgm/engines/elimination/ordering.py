"""Search for an elimination order, with an effort in proportion to what it can save.

The candidates are weighted min-fill, sweeps across the graph, which win on grids, and then min-fill
with random noise (Kask, Gelfand, Otten and Dechter, 2011). Effort is counted, not timed, so the
order never depends on the clock.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from pgm.arrays import Bools, Floats, Ints
from pgm.engines.elimination.greedy import Order, Orderer, Rule, Scopes

EFFORT_PER_ENTRY = 0.3  # a unit of effort takes about half as long as an entry
HOPELESS = 1e4  # no search makes an order this many times cheaper
SWEEPS = 2
FEW, TRIVIAL = 32, 2048  # variables, and their joint states
MANY = 4000  # variables, past which a pass costs more than a bound on the width


def any_order(sizes: Ints, late: Bools, widest: float, affordable: float) -> Order | None:
    """For so few joint states that no search could pay. The figures are only upper bounds."""
    count = len(sizes)
    if count > FEW or (states := math.prod(sizes.tolist())) > min(widest, TRIVIAL):
        return None
    variables = late.argsort(kind="stable").astype(np.int32)
    order = Order(variables, late & False, True, 2 * states + count, states, count, count**2, 0)
    return order if order.entries <= affordable else None


def find_order(
    scopes: Scopes,
    sizes: Ints,
    late: Bools,
    shape: tuple[int, ...],
    affordable: float,
    reach: float | None = None,
) -> Order:
    """The cheapest order found, in which `late` variables come last.

    The search gives up early on a model whose tables would far exceed `affordable` entries, unless
    orders of up to `reach` entries are of use.
    """
    late = late if np.count_nonzero(late) < len(late) else ~late  # all would only cost precision
    orderer, reach = Orderer(scopes, sizes), reach or affordable * HOPELESS
    if (
        len(sizes) > MANY
        and (largest := 2.0 ** (width := _least_width(scopes, len(sizes)))) > reach
    ):
        by_degree = np.bincount(scopes.variables, minlength=len(sizes)).argsort(kind="stable")
        return Order(by_degree.astype(np.int32), late & False, False, largest, largest, width, 0, 0)
    rules = _rules(scopes, sizes, late, shape)
    best = orderer.order(next(rules), reach)
    spent = each = best.effort
    for tried in itertools.count(1):
        if best.entries <= affordable:
            if spent + each >= EFFORT_PER_ENTRY * best.entries:
                break
        elif tried > SWEEPS and (
            best.entries > reach / (10 * tried) or spent > EFFORT_PER_ENTRY * affordable
        ):
            break
        order = orderer.order(next(rules), min(best.entries, reach))
        spent += order.effort
        if order.complete:
            best = order
    return best


def _least_width(scopes: Scopes, count: int) -> int:
    """A lower bound on the treewidth: edges per node, once the graph is contracted around seeds.

    It shows at once that a large random graph is hopeless. On a planar one it says little.
    """
    within = np.ones(len(scopes.variables), bool)
    within[scopes.starts[:-1][np.diff(scopes.starts) > 0]] = False
    (places,) = within.nonzero()
    ends = scopes.variables[places - 1], scopes.variables[places]
    if (loops := len(places) - count) < 1000:
        return 0
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    seeds = np.random.default_rng(0).choice(count, min(int(2 * loops**0.5), count), replace=False)
    graph = csr_array((np.ones(len(places)), ends), shape=(count, count))
    nearest = dijkstra(graph, False, seeds, True, unweighted=True, min_only=True)[2].astype(int)
    first, second = (nearest[each] for each in ends)
    low, high = np.minimum(first, second), np.maximum(first, second)
    joins = np.sort((low * count + high)[(low >= 0) & (low < high)])
    return min(int(np.count_nonzero(np.diff(joins))) // len(seeds), 500)


def _rules(scopes: Scopes, sizes: Ints, late: Bools, shape: tuple[int, ...]) -> Iterator[Rule]:
    count = len(sizes)
    weights, ones, zeros = sizes.astype(float), np.ones(count), np.zeros(count)
    yield Rule(weights, ones, zeros, late)
    yield Rule(weights, zeros, _along_the_longest_axis(shape, count), late)
    yield Rule(weights, zeros, _by_bandwidth(scopes, count), late)
    random = np.random.default_rng(0)
    while True:
        noise = np.exp(random.normal(0, random.choice([0.05, 0.15, 0.3]), count))
        yield Rule(weights, noise, zeros, late)


def _along_the_longest_axis(shape: tuple[int, ...], count: int) -> Floats:
    """Each variable's rank in a sweep over a lattice, or else in the order of declaration."""
    ranks = np.arange(1.0, count + 1)
    if np.prod(shape) != count:
        return ranks
    axes = np.argsort(np.negative(shape), kind="stable")
    return ranks.reshape(np.take(shape, axes)).transpose(np.argsort(axes)).flatten()


def _by_bandwidth(scopes: Scopes, count: int) -> Floats:
    """Each variable's rank in the reverse Cuthill–McKee order."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    entries = np.ones(len(scopes.variables), bool), scopes.variables, scopes.starts
    incidence = csr_array(entries, shape=(len(scopes.starts) - 1, count))
    ranks = np.empty(count)
    ranks[reverse_cuthill_mckee((incidence.T @ incidence).tocsr(), True)] = np.arange(1, count + 1)
    return ranks
