"""The Markov network itself."""

import copy
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from pgm.arrays import Ints, brief, frozen, position_type, positive_number
from pgm.errors import Infeasible, InvalidInput
from pgm.network.binding import Binder
from pgm.network.cliques import Clique, CliqueBatch
from pgm.network.factors import Factors
from pgm.network.listing import Cliques
from pgm.network.states import MISSING, States
from pgm.network.variables import Variables, variables_of

State: TypeAlias = Mapping[Any, Any] | ArrayLike
_Value = TypeVar("_Value")


class Evidence(NamedTuple):
    """The observed variables' indices, in rising order, and their positions."""

    indices: Ints
    positions: Ints


class MarkovNetwork:
    """Variables with finite states, and cliques over them: p(x) = exp(−Σ E_C(x_C)) / Z.

    A network is immutable.

    Args:
        variables: Hashable names, or a networkx graph whose nodes are the names. Without `states`,
            a mapping from each name to its states.
        cliques: `Clique`s, and batches from `on_nodes`, `on_edges` and `on_scopes`.
        states: A count k, for 0 … k−1, or a sequence of values.

    >>> from pgm import Potential
    >>> agree = Clique(["ann", "bob"], Potential(psi=[[3, 1], [1, 3]]))
    >>> net = MarkovNetwork(["ann", "bob"], [agree], states=["no", "yes"])
    >>> round(net.conditional("bob", {"ann": "yes"})["yes"], 3)
    0.75
    """

    __slots__ = ("_bound", "_evidence", "_factors", "_own", "_shared", "_states", "_temperature")

    def __init__(
        self,
        variables: Iterable[Hashable] | Mapping[Any, Any],
        cliques: Iterable[Clique | CliqueBatch] = (),
        states: int | Iterable[Hashable] | Mapping[Any, Any] | None = None,
    ) -> None:
        self._states = _states_of(variables, states)
        declared = _declared(cliques)
        binder = Binder(self._states)
        self._bound = tuple(
            (each, binder.batch(each) if isinstance(each, CliqueBatch) else []) for each in declared
        )
        singles = binder.singles([each for each in declared if isinstance(each, Clique)])
        self._factors = (*singles, *(each for _, bound in self._bound for each in bound))
        self._evidence = Evidence(frozen(np.empty(0, np.int32)), frozen(np.empty(0, np.int32)))
        self._temperature = 1.0
        self._shared: dict[Hashable, Any] = {}
        self._own: dict[Hashable, Any] = {}

    @property
    def variables(self) -> Variables:
        """The names, in order."""
        return self._states.variables

    @property
    def states(self) -> States:
        """Maps each variable to the tuple of its states."""
        return self._states

    @property
    def cliques(self) -> Sequence[Clique]:
        """Every clique, batches spelled out on demand, with the temperature in its scale."""
        return Cliques(self.variables, self._bound, self._temperature)

    @property
    def graph(self) -> nx.Graph:
        """A read-only networkx graph that joins the variables that share a clique."""
        return self.memoized("graph", self._build_graph)

    @property
    def evidence(self) -> dict[Any, Any]:
        """The observed variables and their states."""
        indices, positions = (each.tolist() for each in self._evidence)
        return {
            self.variables[index]: self._states.domain(index).values[position]
            for index, position in zip(indices, positions, strict=True)
        }

    @property
    def temperature(self) -> float:
        return self._temperature

    def given(self, evidence: State) -> "MarkovNetwork":
        """The network conditioned on a mapping, or on the unmasked entries of an array.

        Observed variables stay in every result, at their value.
        """
        new = self._states.encode(evidence, "the evidence")
        indices, positions = (
            np.concatenate(both) for both in zip(self._evidence, new, strict=True)
        )
        order = indices.argsort(kind="stable")
        indices, positions = indices[order], positions[order]
        again = (indices[1:] == indices[:-1]).nonzero()[0]
        if len(again):
            for clash in again[positions[again] != positions[again + 1]]:
                name = self.variables[indices[clash]]
                raise InvalidInput(f"variable {brief(name)} is already observed in another state")
            indices, positions = np.delete(indices, again), np.delete(positions, again)
        network = copy.copy(self)
        network._evidence = Evidence(frozen(indices), frozen(positions))
        return network

    def tempered(self, temperature: float) -> "MarkovNetwork":
        """The network with every energy divided by `temperature`."""
        network = copy.copy(self)
        network._temperature *= positive_number(temperature, "the temperature")
        if not 1e-15 <= network._temperature <= 1e30:
            raise InvalidInput("the temperature must lie between 1e-15 and 1e30")
        return network

    def energy(self, state: State) -> float:
        """The total energy of a mapping or array of state values; `inf` if it is forbidden.

        Observed variables may be left out. A state that contradicts them is forbidden.
        """
        positions = self.positions(state, "the state")
        self._require(positions, slice(None))
        if not np.array_equal(positions[self._evidence.indices], self._evidence.positions):
            return np.inf
        return total_energy(self._factors, positions) / self._temperature

    def conditional(self, variable: Hashable, state: State) -> dict[Any, float]:
        """The distribution of one variable given its neighbors' states: what Gibbs draws from."""
        index = self.variables.index(variable)
        values = self._states.domain(index).values
        positions = self.positions(state, "the state")
        positions[self._evidence.indices] = self._evidence.positions
        own = np.arange(len(values))[:, None]
        energies = np.zeros(len(values))
        if index in self._evidence.indices:
            energies[own[:, 0] != positions[index]] = np.inf
        for factors, cliques, rows in self.cliques_around(index):
            self._require(positions, rows[rows != index])
            places = tuple(np.where(each == index, own, positions[each]) for each in rows.T)
            scale = factors.scales[cliques]
            energies += (scale * factors.unscaled(places, cliques)).sum(axis=1)
        if energies.min() == np.inf:
            raise Infeasible(f"its neighbors forbid every state of variable {brief(variable)}")
        weights = np.exp((energies.min() - energies) / self._temperature)
        return dict(zip(values, (weights / weights.sum()).tolist(), strict=True))

    def __repr__(self) -> str:
        facts = [f"{len(self.variables):,} variables", f"{len(self.cliques):,} cliques"]
        if len(self._evidence.indices):
            facts.append(f"{len(self._evidence.indices):,} observed")
        if self._temperature != 1:
            facts.append(f"temperature {self._temperature:g}")
        return f"<MarkovNetwork: {', '.join(facts)}>"

    # What follows serves the layers above, in indices and positions.

    @property
    def factors(self) -> tuple[Factors, ...]:
        return self._factors

    @property
    def observed(self) -> Evidence:
        return self._evidence

    def memoized(self, key: Hashable, build: Callable[[], _Value], shared: bool = True) -> _Value:
        """Build something once: if `shared`, also for all that `given` and `tempered` derive."""
        memo = self._shared if shared else self._own
        if key not in memo:
            memo[key] = build()
        return memo[key]  # type: ignore[no-any-return]

    def positions(self, state: State, what: str) -> Ints:
        """Each variable's position in `state`, or else in the evidence, or else `MISSING`."""
        indices, found = self._states.encode(state, what)
        if len(found) == len(self.variables) and not isinstance(state, Mapping):
            return found
        positions = np.full(len(self.variables), MISSING, position_type(self._states.most))
        positions[self._evidence.indices] = self._evidence.positions
        positions[indices] = found
        return positions

    def cliques_around(self, index: int) -> Iterator[tuple[Factors, Ints, Ints]]:
        """The cliques that hold a variable: their factors, their numbers there and their scopes."""
        for number, factors in enumerate(self._factors):
            rows, order, members = self.memoized(("around", number), lambda: _indexed(factors))  # noqa: B023
            first, last = np.searchsorted(members, np.array([index, index + 1], members.dtype))
            if first < last:
                cliques = order[first:last] // rows.shape[1]
                yield factors, cliques, rows[cliques]

    def _require(self, positions: Ints, needed: Ints | slice) -> None:
        if positions[needed].min(initial=0) == MISSING:
            name = self.variables[np.arange(len(positions))[needed][positions[needed].argmin()]]
            raise InvalidInput(f"the state leaves out variable {brief(name)}")

    def _build_graph(self) -> nx.Graph:
        graph, names = nx.Graph(), list(self.variables)
        graph.add_nodes_from(names)
        for factors in self._factors:
            for sources, targets in itertools.combinations(factors.scopes.rows.T.tolist(), 2):
                pairs = zip(sources, targets, strict=True)
                graph.add_edges_from((names[source], names[target]) for source, target in pairs)
        return nx.freeze(graph)

    def __copy__(self) -> "MarkovNetwork":
        twin = object.__new__(type(self))
        for slot in MarkovNetwork.__slots__:
            setattr(twin, slot, getattr(self, slot))
        twin._own = {}
        return twin

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        slots = {slot: getattr(self, slot) for slot in MarkovNetwork.__slots__}
        return None, slots | {"_shared": {}, "_own": {}}


def require_network(net: object) -> None:
    if not isinstance(net, MarkovNetwork):
        raise InvalidInput(f"expected a MarkovNetwork, not {brief(net)}")


def total_energy(factors: Iterable[Factors], positions: Ints) -> float:
    """The sum of all cliques' energies, in float64."""
    return sum((each.energy(positions) for each in factors), 0.0)


def _indexed(factors: Factors) -> tuple[Ints, Ints, Ints]:
    rows = factors.scopes.rows
    order = np.argsort(rows, axis=None, kind="stable")
    return rows, order, rows.reshape(-1)[order]


def _states_of(variables: Any, states: Any) -> States:
    if states is None and not isinstance(variables, Mapping):
        raise InvalidInput("give states=, or a mapping from each variable to its states")
    names = variables_of(variables)
    if isinstance(states, States) and states.variables is names:
        return states
    if states is None or isinstance(states, Mapping):
        return States.listed(names, variables if states is None else states)
    return States.shared(names, states)


def _declared(cliques: Any) -> list[Clique | CliqueBatch]:
    if isinstance(cliques, Cliques) and cliques.temperature == 1:
        return [declared for declared, _ in cliques.bound]
    declared = list(cliques) if isinstance(cliques, Iterable) else [cliques]
    for each in declared:
        if not isinstance(each, Clique | CliqueBatch):
            raise InvalidInput(f"expected a Clique or a batch of cliques, not {brief(each)}")
    return declared
