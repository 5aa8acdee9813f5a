"""A name for each hashed slot, in memory that the number of slots bounds.

A slot takes the name of the first feature that lands in it. After that, a sample of the rows holds a
majority vote, so that a slot which several features share is called after the most frequent.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.compiled import jit_struct, jitable, kernel
from bregman.compiled.lanes import prefetch
from bregman.compiled.text import Bytes, byte
from bregman.linear.features.tokens import Tokens, signed
from bregman.linear.rows import Indices, Records, natural, record_type

VOTING_PERIOD = 61

# A record has the top 31 bits of the key, and the span of the name.
_NAME = record_type(np.int32, "key offset length")
_MOST_VOTES, _MANY_NAMES = 8, 1 << 16
_LONGEST_PART = 100
_LONGEST_NAME = 4 * _LONGEST_PART + 5
_SPARE_BYTES = 16 << 20
_MOST_BYTES = 1 << 29
_AND = tuple(b" & ")


@jit_struct
class NameStore(NamedTuple):
    """Each slot's votes and record, and the bytes of the names, of which the first ``used[0]`` are taken.
    ``used[1]`` counts the named slots.

    ``taken`` has a bit for each slot with votes. Every feature asks for it, and it is small enough to stay cached.
    """

    taken: Bytes
    votes: Bytes
    records: Records
    text: Bytes
    used: Indices

    def is_free(self, slot: int) -> bool:
        """Whether a hashed slot has no name."""
        return not byte(self.taken, slot >> 3) >> (slot & 7) & 1

    def is_crowded(self) -> bool:
        """Whether most slots of a large table are named. It is then not worth each row's search for a free one."""
        return bool(self.used[1] > max(len(self.votes) * 3 // 4, _MANY_NAMES))

    def vote(self, slot: int, key: int) -> bool:
        """Count a sighting of ``key``. If it wins the slot, the caller must `write` its name."""
        votes = self.votes[slot]
        if votes > 0 and self.records[slot].key == key >> 1:
            self.votes[slot] = min(votes + 1, _MOST_VOTES)
        elif votes > 1:
            self.votes[slot] = votes - 1
        elif self.used[0] + _LONGEST_NAME <= len(self.text):
            self.votes[slot], self.records[slot].key = 1, key >> 1
            self.taken[slot >> 3] |= 1 << (slot & 7)
            self.used[1] += votes == 0
            return True
        return False

    def fetch(self, slot: int) -> None:
        """Start loading what a vote on ``slot`` reads."""
        prefetch(self.votes, slot)
        prefetch(self.records, slot)

    def write(self, slot: int, tokens: Tokens, joiner: int, first: int, second: int) -> None:
        """Name a slot after entry ``first``, paired with entry ``second`` unless that is negative."""
        at = start = self.used[0]
        for e in (first, second):
            if e < 0:
                break
            if at > start:
                for letter in _AND:
                    self.text[at] = letter
                    at += 1
            entry = tokens.entries[e]
            if entry.group < entry.group_end:
                at = _copy(tokens.text, signed(entry.group), signed(entry.group_end), self.text, at)
                self.text[at] = joiner
                at += 1
            at = _copy(tokens.text, signed(entry.start), signed(entry.end), self.text, at)
        self.records[slot].offset, self.records[slot].length, self.used[0] = start, at - start, at


@jitable
def _copy(source: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    size = min(end - start, _LONGEST_PART)
    for i in range(size):
        out[natural(at + i)] = byte(source, start + i)
    return at + size


@kernel
def _pack(store: NameStore, slots: Indices, out: Bytes) -> None:
    at = 0
    for slot in slots:
        for i in range(store.records[slot].length):
            out[at] = store.text[store.records[slot].offset + i]
            at += 1


class FeatureNames:
    """The owner of a `NameStore`, which it replaces when the text is nearly full."""

    def __init__(self, slots: int) -> None:
        taken, votes = np.zeros((slots + 7) // 8, np.uint8), np.zeros(slots, np.uint8)
        records = np.zeros(slots, _NAME)
        self.store = NameStore(taken, votes, records, np.empty(0, np.uint8), np.zeros(2, np.int64))

    def get(self, slot: int) -> str | None:
        """The slot's name, if it has one."""
        _, offset, length = self.store.records[slot].tolist()
        name = self.store.text[offset : offset + length].tobytes().decode(errors="replace")
        return name if self.store.votes[slot] else None

    def named(self, slots: Indices) -> Indices:
        """Those of ``slots`` that have a name."""
        hashed = slots[slots < len(self.store.votes)]
        return hashed[self.store.votes[hashed] > 0]

    def make_room(self, size: int = 0) -> None:
        """Keep ``size`` bytes free, and enough for a batch, by dropping the names that were voted out."""
        store = self.store
        if len(store.text) - store.used[0] >= size + _SPARE_BYTES or store.used[0] > _MOST_BYTES:
            return
        slots = np.flatnonzero(store.votes)
        lengths = store.records["length"][slots].astype(np.int64)
        text = np.empty(2 * int(lengths.sum()) + size + 2 * _SPARE_BYTES, np.uint8)
        if len(slots):
            _pack(store, slots, text)
        store.records["offset"][slots] = np.cumsum(lengths) - lengths
        store.used[0] = lengths.sum()
        self.store = store._replace(text=text)

    def export(self, slots: Indices) -> dict[str, NDArray[Any]]:
        """The names of ``slots``, as arrays for `adopt`."""
        slots = self.named(slots)
        records = self.store.records[slots]
        keys, offsets, lengths = (records[field].astype(np.int64) for field in ("key", "offset", "length"))
        shifts = np.repeat(offsets - (np.cumsum(lengths) - lengths), lengths)
        table = np.column_stack([slots, keys, lengths, self.store.votes[slots]]).astype(np.uint32)
        return {"names": table, "name_text": self.store.text[shifts + np.arange(len(shifts))]}

    def adopt(self, arrays: dict[str, NDArray[Any]]) -> None:
        """Take on exported names."""
        (slots, keys, lengths, votes), text = arrays["names"].T.astype(np.int64), arrays["name_text"]
        if lengths.sum() != len(text):
            raise ValueError("the names do not fit their text")
        if not len(text):
            return
        self.make_room(len(text))
        store, start = self.store, self.store.used[0]
        store.text[start : start + len(text)] = text
        store.records[slots] = np.rec.fromarrays([keys, start + np.cumsum(lengths) - lengths, lengths], _NAME)
        store.votes[slots] = votes
        store.taken[:] = np.packbits(store.votes, bitorder="little")
        store.used[:] = start + len(text), np.count_nonzero(store.votes)
