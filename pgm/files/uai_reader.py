"""Read a model in the format of the UAI inference competitions."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from pgm import memory
from pgm.arrays import Floats, Ints, equal_rows, frozen, rows_with_repeats, starts_of
from pgm.files.numbers import Numbers
from pgm.network.binding import LARGEST_ENERGY
from pgm.network.cliques import CliqueBatch, Part
from pgm.network.network import MarkovNetwork
from pgm.network.potential import Potential
from pgm.network.scopes import Rows
from pgm.network.states import MOST_STATES
from pgm.network.variables import Names

MOST_ITEMS = 100_000_000  # variables, or cliques
MOST_ENTRIES = 1 << 30  # in all tables
MOST_MEMBERS = 32  # variables in one clique
LOG_OF_ZERO = -1e300  # in .LG files, this and anything lower; toulbar2 misreads -inf
WINDOW = 1 << 16


class _Scopes(NamedTuple):
    """Clique c is over `members[starts[c]:starts[c + 1]]`, and is declared at `places[c]`."""

    starts: Ints
    members: Ints
    places: Ints


class _Group(NamedTuple):
    """The cliques whose tables have one shape, and their scopes."""

    shape: tuple[int, ...]
    cliques: Ints
    rows: Ints


def read_model(stream: IO[str], logarithmic: bool) -> MarkovNetwork:
    """The network in a MARKOV or BAYES file, whose tables hold ψ, or else ln ψ."""
    numbers = Numbers(stream, keywords=("MARKOV", "BAYES"))
    sizes = _read_sizes(numbers)
    scopes = _read_scopes(numbers, len(sizes))
    groups = list(_by_shape(numbers, scopes, sizes))
    entries = np.empty(len(scopes.places))
    for group in groups:
        entries[group.cliques] = np.prod(group.shape, dtype=float)
    too_many = np.flatnonzero(np.cumsum(entries) > MOST_ENTRIES)
    if len(too_many):
        raise numbers.past_limit(int(scopes.places[too_many[0]]), MOST_ENTRIES, "table entries")
    if len(numbers.peek(WINDOW)) == WINDOW:  # else the file is small, whatever it promises
        memory.require(48 * entries.sum() + 200 * len(sizes), "the model")
    form, values, firsts = _read_tables(numbers, entries.astype(np.int64), logarithmic)
    numbers.finish()

    names = Names(tuple(range(len(sizes))))
    batches = []
    for shape, cliques, rows in groups:
        windows = np.lib.stride_tricks.sliding_window_view(values, int(entries[cliques[0]]))
        tables = windows[firsts[cliques]].reshape(len(cliques), *shape)
        part = Part(Rows(frozen(rows)), frozen(np.array(1.0)), np.arange(len(cliques)))
        batches.append(CliqueBatch(names, Potential(**{form: tables}, batched=True), (part,)))
    alike = len(sizes) and sizes.min() == sizes.max()
    return MarkovNetwork(names, batches, sizes[0] if alike else dict(enumerate(sizes.tolist())))


def _read_sizes(numbers: Numbers) -> Ints:
    count = numbers.count("variables", MOST_ITEMS)
    first = numbers.place
    values = numbers.take(count, f"the sizes of all {count:,} variables")
    sizes = numbers.whole(values, first + np.arange(count), 1, MOST_STATES, "a number of states")
    if np.unique(sizes).sum() > 2 * MOST_STATES:  # variables of one size share their states
        raise numbers.past_limit(first, 2 * MOST_STATES, "states in variables of different sizes")
    return sizes


def _read_scopes(numbers: Numbers, variables: int) -> _Scopes:
    count = numbers.count("cliques", MOST_ITEMS)
    first = numbers.place
    arities: list[int] = []
    pieces = [np.empty(0)]
    legal = {float(arity): arity for arity in range(MOST_MEMBERS + 1)}
    while len(arities) < count:  # each scope says where the next one starts
        window, end = numbers.peek(min(WINDOW, 4 * (count - len(arities)))).data, 0
        for _ in range(count - len(arities)):
            if end >= len(window) or (arity := legal.get(window[end])) is None:
                break
            arities.append(arity)
            end += arity + 1
        if not end:  # the file has ended, or this is no arity: `count` says which
            numbers.count(f"variables in the scope of clique {len(arities):,}", MOST_MEMBERS)
        pieces.append(numbers.take(end, f"the scopes of all {count:,} cliques"))
    values = np.concatenate(pieces)
    starts = starts_of(np.array(arities, np.int64))
    heads = starts[:-1] + np.arange(count)
    inside = np.delete(np.arange(len(values)), heads)
    members = numbers.whole(values[inside], first + inside, 0, variables - 1, "a variable")
    return _Scopes(starts, members.astype(np.int32), first + heads)


def _by_shape(numbers: Numbers, scopes: _Scopes, sizes: Ints) -> Iterator[_Group]:
    arities = np.diff(scopes.starts)
    for arity in np.flatnonzero(np.bincount(arities)):
        cliques = np.flatnonzero(arities == arity)
        rows = scopes.members[scopes.starts[cliques, None] + np.arange(arity)]
        if len(repeats := rows_with_repeats(rows)):
            scope = tuple(rows[repeats[0]].tolist())
            place = int(scopes.places[cliques[repeats[0]]])
            raise numbers.fault(place, f"the scope {scope} has a variable twice")
        shapes = sizes[rows]
        for chosen in equal_rows(shapes):
            yield _Group(tuple(shapes[chosen[0]].tolist()), cliques[chosen], rows[chosen])


def _read_tables(numbers: Numbers, entries: Ints, logarithmic: bool) -> tuple[str, Floats, Ints]:
    """Whether the tables are "psi" or "energy", their values, and where each starts among them."""
    first, starts = numbers.place, starts_of(entries + 1)
    values = numbers.peek(int(starts[-1]))
    heads = starts[:-1][starts[:-1] < len(values)]
    wrong = np.flatnonzero(values[heads] != entries[: len(heads)])
    if len(wrong):
        clique = int(wrong[0])
        wanted = f"{entries[clique]}, the size of table {clique:,} by its scope"
        raise numbers.unexpected(first + int(heads[clique]), wanted)
    numbers.take(int(starts[-1]), f"the end of all {len(entries):,} tables")

    exact = {at - first: log for at, log in numbers.logarithms.items() if first <= at}
    form, wanted = "energy", "a finite number, 0 or more (logarithms need the suffix .LG)"
    if logarithmic:
        values = np.where(values <= LOG_OF_ZERO, np.inf, 0.0 - values)
        wanted = f"-inf or a logarithm within ±{LARGEST_ENERGY:g}"
    elif exact and max(exact) < len(values):
        with np.errstate(divide="ignore", invalid="ignore"):
            values = 0.0 - np.log(values)
        values[list(exact)] = [-log if np.isfinite(log) else np.nan for log in exact.values()]
    else:
        form = "psi"
    if form == "psi":
        valid = (values >= 0) & (values < np.inf)
    else:
        valid = (np.abs(values) <= LARGEST_ENERGY) | (values == np.inf)
    if not valid.all():
        raise numbers.unexpected(first + int(valid.argmin()), wanted)
    return form, values, heads + 1
