"""From tokens to rows: add the pairs, note the names, and sum what falls in one slot."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bregman.compiled import jitable, kernel
from bregman.errors import InputError
from bregman.linear.features.hashing import pair_key, seed_of
from bregman.linear.features.names import VOTING_PERIOD, FeatureNames, NameStore
from bregman.linear.features.tokens import Tokens, signed
from bregman.linear.rows import Indices, RowWriter, SparseRows, natural, without_repeats, writer
from bregman.linear.settings import ModelSettings

MAX_ROW_FEATURES = 1 << 24
_CHUNK_FEATURES = 1 << 18
_NAMED_ROWS = 16
_ANY = -1

# What comes between the two parts of a name.
COLUMN, NAMESPACE = b"=^"


class Pairing(NamedTuple):
    """``pairs`` holds the seeds of the groups to pair, or twice ``_ANY``. No product may pass ``largest``."""

    pairs: Indices
    joiner: int
    largest: float


def pairing_of(settings: ModelSettings, joiner: int, pairs: Sequence[tuple[str, str]]) -> Pairing:
    """Pair these columns or namespaces, or all of them if the settings say so."""
    seeds = [(_ANY, _ANY)] if settings.interactions is True else [tuple(map(seed_of, pair)) for pair in pairs]
    return Pairing(np.array(seeds, np.int64).reshape(-1, 2), joiner, settings.largest_value)


class TooManyPairs(InputError):
    """A row has too many pairs, or one whose value is too large."""

    def __init__(self) -> None:
        super().__init__(
            f"its interactions make more than {MAX_ROW_FEATURES:,} features, or a value that is too large. "
            "Name fewer interactions, or rescale the values."
        )


Piece = tuple[Tokens, int, Pairing]


def rows_of(pieces: Iterable[Piece], names: FeatureNames | None) -> Iterator[SparseRows]:
    """`to_rows` of each piece in turn."""
    for piece in pieces:
        yield from to_rows(*piece, names)


def to_rows(tokens: Tokens, count: int, how: Pairing, names: FeatureNames | None) -> Iterator[SparseRows]:
    """The first ``count`` rows, in chunks of bounded size. A value of NaN is left out."""
    if names is not None:
        names.make_room()
        name_features(tokens, 0, count, how.joiner, names.store)
    singles = SparseRows(tokens.starts[: count + 1], tokens.slots, tokens.values)
    if not len(how.pairs):
        yield from [without_repeats(singles, tokens.mask)] if count else []
        return
    longest = singles.longest + singles.longest**2
    room = min(longest * count, _CHUNK_FEATURES)
    names, naming = names or FeatureNames(0), names is not None
    first = 0
    while first < count:
        if naming:
            names.make_room()
        out = writer(count - first, room, min(longest, room), tokens.mask)
        done = _pair(tokens, first, how, names.store, naming, out)
        if done:
            first += done
            yield out._written(done)
        elif room < min(longest, MAX_ROW_FEATURES):
            room *= 2
        else:
            raise TooManyPairs


@jitable
def _belongs(tokens: Tokens, e: int, seed: int) -> bool:
    hashed = tokens.slots[e] <= tokens.mask and abs(tokens.values[e]) > 0.0
    return bool(hashed and (seed == _ANY or tokens.entries[e].seed == seed))


@kernel
def _pair(tokens: Tokens, first: int, how: Pairing, names: NameStore, naming: bool, out: RowWriter) -> int:
    """Write rows from ``first`` on with their pairs, and return how many fitted."""
    entries, values, end = tokens.entries, tokens.values, 0
    for t in range(len(out.starts) - 1):
        low, high, start = tokens.starts[first + t], tokens.starts[first + t + 1], end
        if start + high - low > len(out.slots):
            return t
        voting = t % VOTING_PERIOD == 0
        end = out.put_row(start, tokens.slots, values, low, high)
        for p in range(len(how.pairs)):
            left, right = how.pairs[p, 0], how.pairs[p, 1]
            for a in range(low, high):
                if not _belongs(tokens, a, left):
                    continue
                for b in range(a + 1 if left == right else low, high):
                    if not _belongs(tokens, b, right) or (
                        left == _ANY and entries[a].seed == entries[b].seed
                    ):
                        continue
                    value = values[a] * values[b]
                    if end == len(out.slots) or abs(value) > how.largest:
                        return t
                    key = pair_key(signed(tokens.entries[a].key), signed(tokens.entries[b].key))
                    slot = key & tokens.mask
                    end = out.put(start, end, slot, value)
                    if naming and (voting or names.is_free(slot)) and names.vote(slot, key):
                        names.write(slot, tokens, how.joiner, a, b)
        out.starts[t + 1] = end
    return len(out.starts) - 1


@jitable
def name_rows(tokens: Tokens, low: int, high: int, joiner: int, names: NameStore) -> None:
    """Let the hashed features of the rows from ``low`` to ``high`` name the free slots, and now and then vote."""
    for group in range(low, high, _NAMED_ROWS):
        # A few rows ask for their slots' records together, and then use them.
        rows, due = range(group, min(group + _NAMED_ROWS, high)), 0
        for t in rows:
            due |= _fetch_names(tokens, t, names) << (t - group)
        for t in rows:
            if due >> (t - group) & 1:
                _name_row(tokens, t, joiner, names)


@jitable
def _fetch_names(tokens: Tokens, t: int, names: NameStore) -> int:
    """Start loading the records that row ``t`` has a say in. Return 1 if there are any."""
    entries, voting = range(natural(tokens.starts[t]), natural(tokens.starts[t + 1])), t % VOTING_PERIOD == 0
    # Most rows have no say, which a loop without branches finds out soonest.
    due = voting
    if not voting and names.is_crowded():
        return 0
    for e in entries:
        slot = natural(tokens.slots[natural(e)])
        due |= names.is_free(slot & tokens.mask) & (slot <= tokens.mask)
    if not due:
        return 0
    for e in entries:
        slot = natural(tokens.slots[natural(e)])
        if slot <= tokens.mask and (voting or names.is_free(slot)):
            names.fetch(slot)
    return 1


@jitable
def _name_row(tokens: Tokens, t: int, joiner: int, names: NameStore) -> None:
    voting = t % VOTING_PERIOD == 0
    for e in range(natural(tokens.starts[t]), natural(tokens.starts[t + 1])):
        slot = natural(tokens.slots[natural(e)])
        if slot > tokens.mask or not (voting or names.is_free(slot)):
            continue
        if abs(tokens.values[e]) > 0.0 and names.vote(slot, signed(tokens.entries[e].key)):
            names.write(slot, tokens, joiner, e, -1)


name_features = kernel(name_rows)
