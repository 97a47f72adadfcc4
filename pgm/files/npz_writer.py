"""Write a network to `.npz` as it was declared, so that it keeps its structure and its speed."""

from collections import defaultdict
from collections.abc import Hashable
from typing import IO, Any

import numpy as np

from pgm.arrays import Array, Floats
from pgm.files.archive import PLAIN_KINDS, ArchiveWriter
from pgm.files.tabulated import key_of
from pgm.files.values import encode
from pgm.network.binding import in_edge_direction
from pgm.network.cliques import Clique, CliqueBatch, Part
from pgm.network.factors import Factors
from pgm.network.formula import ABSOLUTE, POTTS, PRODUCT, SQUARED
from pgm.network.network import MarkovNetwork
from pgm.network.potential import Potential
from pgm.network.scopes import Stencil
from pgm.network.states import Domain
from pgm.network.variables import Lattice

FORMULAS = {POTTS: "potts", ABSOLUTE: "absolute", SQUARED: "squared", PRODUCT: "product"}


def write_npz(net: MarkovNetwork, stream: IO[bytes]) -> None:
    writer = _Writer(net)
    writer.archive.write(stream, writer.document())


class _Writer:
    def __init__(self, net: MarkovNetwork) -> None:
        self.archive = ArchiveWriter()
        self._net = net
        self._numbers: dict[Potential, int] = {}
        # A function is not called again: what it depends on may have changed since.
        self._uses: dict[Potential, dict[Hashable, tuple[Factors, Floats]]] = defaultdict(dict)
        for factors in net.factors:
            for number, potential in enumerate(factors.potentials):
                if not potential.is_table and potential.formula is None:
                    assert factors.tables is not None
                    key = key_of(factors.axes), factors.observed is None
                    self._uses[potential][key] = factors, factors.tables[number]

    def document(self) -> dict[str, Any]:
        net, states = self._net, self._net.states
        cliques = [self._declared(each) for each, _ in net.cliques.bound]  # type: ignore[attr-defined]
        return {
            "variables": self._variables(),
            "domains": [_domain(each) for each in states.domains],
            "domain_of": self.archive.add_indices(states.domain_of) if states.domains[1:] else None,
            "potentials": [self._potential(each) for each in self._numbers],
            "cliques": [each for each in cliques if each is not None],
            "evidence": [self.archive.add_indices(each) for each in net.observed],
            "temperature": net.temperature,
        }

    def _variables(self) -> dict[str, Any]:
        variables = self._net.variables
        if not isinstance(variables, Lattice):
            return {"names": encode(tuple(variables))}
        mask = None if variables.mask is None else self.archive.add(variables.mask)
        return {"shape": variables.shape, "mask": mask}

    def _potential(self, potential: Potential) -> dict[str, Any]:
        if potential.formula is not None:
            kind, cap = potential.formula
            return {"formula": FORMULAS[kind], "cap": None if cap == np.inf else cap}
        if potential.is_table:
            return {"table": self.archive.add(potential.energy), "batched": potential.batched}
        uses = list(self._uses[potential].values())
        if len(uses) == 1 and uses[0][0].observed is None:
            return {"table": self.archive.add(np.asarray(uses[0][1])), "batched": False}
        return {
            "function": [
                [[self._values(axis) for axis in factors.axes], self.archive.add(np.asarray(table))]
                for factors, table in uses
            ]
        }

    def _declared(self, declared: Clique | CliqueBatch) -> dict[str, Any] | None:
        if isinstance(declared, CliqueBatch) and not declared.parts:
            return None
        potential = self._numbers.setdefault(declared.potential, len(self._numbers))
        if isinstance(declared, Clique):
            scope = [self._net.variables.index(name) for name in declared.variables]
            return {"potential": potential, "scope": scope, "scale": declared.scale}
        return {"potential": potential, "parts": [self._part(declared, p) for p in declared.parts]}

    def _part(self, batch: CliqueBatch, part: Part) -> dict[str, Any]:
        variables, scopes = self._net.variables, part.scopes
        same_names = batch.names == variables
        stored: dict[str, Any] = {"scale": self.archive.add(part.scale)}
        if part.which is not None:
            stored["which"] = self.archive.add_indices(part.which)
        if part.observed is not None:
            stored["observed"] = self._values(part.observed)
        on_lattice = isinstance(variables, Lattice) and variables.shape == batch.names.shape
        if isinstance(scopes, Stencil) and same_names and on_lattice:
            return stored | {"offset": scopes.offset, "periodic": scopes.periodic}
        rows = in_edge_direction(scopes)
        rows = rows if same_names else variables.indices(batch.names)[rows]
        return stored | {"rows": self.archive.add_indices(rows)}

    def _values(self, values: Array) -> Any:
        if values.dtype.kind in PLAIN_KINDS:
            return self.archive.add(values)
        return {"objects": encode(tuple(values))}


def _domain(domain: Domain) -> Any:
    values = domain.values
    if isinstance(values, range):
        return {"range": [values.start, values.stop, values.step]}
    return encode(values)
