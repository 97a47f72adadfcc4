"""A potential ψ = exp(−E): a table, or a function of state values."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pgm.arrays import Array, Floats, brief, frozen, real_array
from pgm.errors import InvalidInput
from pgm.network.formula import Formula
from pgm.network.states import Domain
from pgm.network.tabulate import tabulate

Definition: TypeAlias = ArrayLike | Callable[..., Any]


class Potential:
    """How much a clique likes each joint state of its variables.

    Give exactly one of `energy`, `psi` and `allowed`. Each is a table with one axis for each
    variable of the clique, in the clique's order, or a function of their state values. A function
    is tabulated once, and may be written for scalars or for arrays.

    Args:
        energy: Costs E; lower is likelier, and `inf` forbids a state.
        psi: Weights ψ = exp(−E); higher is likelier, and 0 forbids a state.
        allowed: True or false; false forbids a state.
        batched: The table's leading axes give each clique of a batch its own table.

    >>> Potential(psi=[1, 0]).energy
    array([ 0., inf])
    >>> Potential(energy=lambda a, b: abs(a - b)).table(2, [0, 5])
    array([[0., 5.],
           [1., 4.]])
    """

    __slots__ = ("_batched", "_definition", "_energies", "_form")

    def __init__(
        self,
        *,
        energy: Definition | None = None,
        psi: Definition | None = None,
        allowed: Definition | None = None,
        batched: bool = False,
    ) -> None:
        if (energy is None) + (psi is None) + (allowed is None) != 2:
            raise InvalidInput("a Potential takes exactly one of energy=, psi= and allowed=")
        self._form = "energy" if energy is not None else "psi" if psi is not None else "allowed"
        self._definition: Any = (
            energy if energy is not None else psi if psi is not None else allowed
        )
        self._batched = bool(batched)
        self._energies: Floats | None = None
        if not callable(self._definition):
            self._definition = frozen(numbers(self._definition, f"the table {self._form}="))
            self._energies = frozen(_to_energies(self._definition, self._form))
        if batched and (self._energies is None or self._energies.ndim == 0):
            raise InvalidInput("batched=True needs a table with a leading axis for the cliques")

    @property
    def batched(self) -> bool:
        return self._batched

    @property
    def formula(self) -> Formula | None:
        """The closed form, for the potentials of `pgm.potentials`."""
        known = self._form == "energy" and isinstance(self._definition, Formula)
        return self._definition if known else None

    @property
    def is_table(self) -> bool:
        return self._energies is not None

    @property
    def energy(self) -> Any:
        """E: a read-only table, or a function if the potential was given as one."""
        if self._energies is not None:
            return self._energies
        if self._form == "energy":
            return self._definition
        return lambda *states: _to_energies(real_array(self._definition(*states), "ψ"), self._form)

    @property
    def psi(self) -> Any:
        """ψ: a table, or a function if the potential was given as one."""
        if self._form == "psi":
            return self._definition
        with np.errstate(over="ignore"):
            return np.exp(-self.energy) if self.is_table else lambda *at: np.exp(-self.energy(*at))

    def table(self, *states: Any) -> Floats:
        """The energies over variables with these states, each a count or a sequence of values."""
        return self.energies_over([Domain(each).array for each in states])

    def energies_over(self, axes: Sequence[Array]) -> Floats:
        """`table`, for states that are arrays already."""
        if self._energies is None:
            return frozen(_to_energies(tabulate(self._definition, axes), self._form, axes))
        wanted = tuple(map(len, axes))
        shape = self._energies.shape
        if (shape[len(shape) - len(wanted) :] if self._batched else shape) != wanted:
            raise InvalidInput(
                f"the potential's table has shape {shape}, but the states call for {wanted}"
            )
        return self._energies

    def __repr__(self) -> str:
        if self._energies is None:
            shown = getattr(self._definition, "__name__", None) or brief(self._definition)
        elif self._energies.size > 16:
            shown = f"<table of shape {self._energies.shape}>"
        else:
            shown = str(self._definition.tolist())
        return f"Potential({self._form}={shown}{', batched=True' * self._batched})"


def numbers(values: Any, what: str) -> Floats:
    """A private float64 copy. A masked entry becomes NaN, so it is refused wherever it is used."""
    array = real_array(values, what)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        array[values.mask] = np.nan
    return array


def checked(potential: Potential) -> Potential:
    if not isinstance(potential, Potential):
        raise InvalidInput(
            f"expected a Potential, not {brief(potential)}; "
            "wrap it in Potential(energy=...) or Potential(psi=...)"
        )
    return potential


def _to_energies(table: Floats, form: str, axes: Sequence[Array] | None = None) -> Floats:
    if form == "psi" and table.size > 1:  # the usual case, checked quickly; argmin finds NaN too
        least, most = table.item(table.argmin()), table.item(table.argmax())
        if least > 0 and most < np.inf:
            return 0.0 - np.log(table)
    if form == "energy":
        valid, rule = table > -np.inf, "an energy cannot be NaN or -inf"
    elif form == "psi":
        valid, rule = (table >= 0) & (table < np.inf), "psi cannot be negative, NaN or infinite"
    else:
        valid, rule = (table == 0) | (table == 1), "allowed must be true or false"
    if not valid.all():
        entry = tuple(map(int, np.unravel_index(np.argmin(valid), table.shape)))
        where = f"entry {entry}"
        if axes is not None:
            where = f"the value at {tuple(a.item(i) for a, i in zip(axes, entry, strict=True))}"
        raise InvalidInput(f"{rule}, but {where} is {table[entry]}")
    if form == "energy":
        return table
    with np.errstate(divide="ignore"):
        return np.asarray(0.0 - np.log(table))
