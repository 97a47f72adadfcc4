"""Read a network from `.npz`. Kernels check no bounds, so every index is checked here."""

import math
import zipfile
from typing import IO, Any

import numpy as np

from pgm import memory
from pgm.arrays import Array, frozen, positive_number, rows_with_repeats, whole_number
from pgm.errors import FileError, TooLarge
from pgm.files.archive import ArchiveReader
from pgm.files.npz_writer import FORMULAS
from pgm.files.observing import given_positions
from pgm.files.tabulated import Tabulated
from pgm.files.values import decode
from pgm.network.cliques import Clique, CliqueBatch, Part
from pgm.network.formula import Formula
from pgm.network.network import MarkovNetwork
from pgm.network.potential import Potential
from pgm.network.scopes import Rows, Scopes, Stencil
from pgm.network.variables import Lattice, Names, Variables

_KINDS = {name: kind for kind, name in FORMULAS.items()}


def read_npz(stream: IO[bytes]) -> MarkovNetwork:
    try:
        with zipfile.ZipFile(stream) as archive:
            return _Reader(ArchiveReader(archive)).network()
    except (FileError, TooLarge, MemoryError):
        raise
    except Exception as error:  # zip, JSON and NumPy meet damage with errors of every type
        raise FileError(f"it is damaged, or not a .npz file ({error})") from error


class _Reader:
    def __init__(self, archive: ArchiveReader) -> None:
        self._archive = archive
        self._document = archive.document
        self._variables = self._read_variables(self._document["variables"])
        self._potentials = [self._potential(each) for each in self._document["potentials"]]

    def network(self) -> MarkovNetwork:
        cliques = [self._declared(each) for each in self._document["cliques"]]
        net = MarkovNetwork(self._variables, cliques, self._states())
        indices, positions = self._document["evidence"]
        indices = self._archive.indices(indices, 1, len(self._variables))
        positions = self._archive.indices(positions, 1, net.states.most)
        _require(len(indices) == len(positions) and (np.diff(indices) > 0).all(), "the evidence")
        _require((positions < net.states.sizes[indices]).all(), "an observed state")
        return given_positions(net, indices, positions).tempered(self._document["temperature"])

    def _read_variables(self, stored: dict[str, Any]) -> Variables:
        if "names" in stored:
            return Names(decode(stored["names"]))
        shape = tuple(whole_number(side, "a side of the grid", 1) for side in stored["shape"])
        mask = None if stored["mask"] is None else frozen(self._archive.array(stored["mask"], "b"))
        _require(shape and (mask is None or mask.shape == shape), "the shape of the grid")
        return Lattice(shape, mask)

    def _states(self) -> Any:
        stored = self._document["domains"]
        domains = [range(*d["range"]) if isinstance(d, dict) else decode(d) for d in stored]
        memory.require(8 * sum(map(len, domains)), "listing the states")
        if len(domains) == 1:
            return domains[0]
        if not domains:
            return {}
        domain_of = self._archive.indices(self._document["domain_of"], 1, len(domains))
        return dict(zip(self._variables, map(domains.__getitem__, domain_of.tolist()), strict=True))

    def _potential(self, stored: dict[str, Any]) -> Potential:
        if "formula" in stored:
            cap = math.inf if stored["cap"] is None else positive_number(stored["cap"], "a cap")
            return Potential(energy=Formula(_KINDS[stored["formula"]], cap))
        if "table" in stored:
            return Potential(energy=self._archive.array(stored["table"]), batched=stored["batched"])
        return Tabulated(
            ([self._values(axis) for axis in axes], self._archive.array(table))
            for axes, table in stored["function"]
        )

    def _declared(self, stored: dict[str, Any]) -> Clique | CliqueBatch:
        potential = self._potentials[whole_number(stored["potential"], "an index", 0)]
        if "scope" in stored:
            names = [self._variables[whole_number(at, "an index", 0)] for at in stored["scope"]]
            return Clique(names, potential, stored["scale"])
        parts = tuple(self._part(each, potential) for each in stored["parts"])
        return CliqueBatch(self._variables, potential, parts)

    def _part(self, stored: dict[str, Any], potential: Potential) -> Part:
        scopes = self._scopes(stored)
        each = (len(scopes),)
        scale = frozen(self._archive.array(stored["scale"], "f").astype(np.float64))
        _require(len(scopes) and scale.shape in ((), each) and np.isfinite(scale).all(), "a scale")
        which = observed = None
        if "observed" in stored:
            observed = self._values(stored["observed"])
            _require(observed.shape == each and scopes.arity == 1, "the observations")
        if potential.batched:
            shape = potential.energy.shape
            leading = len(shape) - scopes.arity - (observed is not None)
            which = self._archive.indices(stored["which"], 1, math.prod(shape[:leading]))
            _require(leading > 0 and which.shape == each, "a batch of tables")
            which = which.astype(np.int64)
        return Part(scopes, scale, which, observed)

    def _scopes(self, stored: dict[str, Any]) -> Scopes:
        if "rows" in stored:
            rows = self._archive.indices(stored["rows"], 2, len(self._variables))
            _require(not len(rows_with_repeats(rows)), "a scope")
            return Rows(frozen(rows))
        lattice = self._variables
        if not isinstance(lattice, Lattice):
            raise ValueError("there is a direction but no grid")
        offset = tuple((-1, 0, 1).index(step) - 1 for step in stored["offset"])
        wraps = zip(stored["periodic"], lattice.shape, strict=True)
        periodic = tuple(bool(wrap) and side > 2 for wrap, side in wraps)
        _require(len(offset) == len(periodic) and offset > (0,) * len(offset), "a grid's direction")
        return Stencil(lattice, offset, periodic)

    def _values(self, stored: Any) -> Array:
        if isinstance(stored, dict):
            return np.fromiter(decode(stored["objects"]), object)
        return self._archive.array(stored)


def _require(sound: object, what: str) -> None:
    if not sound:
        raise ValueError(f"{what} does not fit the rest")
