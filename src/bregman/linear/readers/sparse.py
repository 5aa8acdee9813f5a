"""LIBSVM and Vowpal Wabbit files."""

import logging
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from bregman.errors import FileError, IncompatibleError, InputError
from bregman.io.source import Source
from bregman.linear.features import pairing
from bregman.linear.features.hashing import encode, seed_of
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.namespaces import NamespaceTracker
from bregman.linear.features.schema import MAX_NAMESPACES, FeatureSchema, spell_namespaces
from bregman.linear.features.tokens import TokenPool, Tokens, make_tokens
from bregman.linear.readers import sparse_parsers as parsers
from bregman.linear.readers.blocks import BLOCK_BYTES, Chunks, ParsedBlock, make_headers, places, whole_lines
from bregman.linear.readers.sink import make_sink
from bregman.linear.rows import Indices, Record, Records, too_large
from bregman.linear.settings import ModelSettings
from bregman.tables.text import shorten

_REASONS = {
    parsers.BAD_LABEL: "is not a label. Write the label as one finite number.",
    parsers.BAD_PAIR: "is not a feature. Write each as index:value, as in 7:0.5.",
    parsers.BAD_VALUE: "has no number after its colon. Write one, as in 7:0.5.",
    parsers.BAD_HEADER: "does not fit before the bar. Write: label, importance, initial score, 'tag.",
    parsers.NO_BAR: "has no bar. Write the label, then | and the features.",
}

_LABEL = rb"[+-]?[\d.]+(?:[eE][+-]?\d+)?"
_LIBSVM = re.compile(rb"(?:\S+\s+)?(?:qid:\S+\s+)?\d+:[^\s:,;|]+(?:\s|#|$)")
_WABBIT = re.compile(rb"%s\s+(?:\S+\s+){0,3}\S*\||(?:'[^|]*)?\|\S*\s+[^|\s]" % _LABEL)
_TAGGED = re.compile(rb"\S*\|\S*\s")
_FIELDS = rb"\d+:\d+:%s" % _LABEL
_LIBFFM = re.compile(rb"(?:%s\s+)?(?:%s(?:\s+|$))+" % (_LABEL, _FIELDS))
_NO_FIELDS = (
    "is libffm text, whose features are field:index:value, and a linear model has no fields. "
    "Write each as index:value, which is LIBSVM text."
)

log = logging.getLogger("bregman.linear")


def refuse_libffm(head: bytes, source: str) -> None:
    """Refuse the text of field-aware factorization machines, which would pass for a table or for faulty LIBSVM."""
    if _LIBFFM.fullmatch(head.lstrip().partition(b"\n")[0]):
        raise FileError(f"{source} {_NO_FIELDS}")


def guess_format(head: bytes) -> str | None:
    """Which of "libsvm" and "vw" the first lines look like, if either."""
    lines = [line for line in map(bytes.strip, head.splitlines()[:200]) if line and not line.startswith(b"#")]
    # Rows with no features, or with a tag and no label, tell little.
    telling = [line for line in lines if not re.fullmatch(_LABEL + rb"(\s+qid:\S+)?(\s*#.*)?", line)]
    if lines and 2 * sum(bool(_LIBSVM.match(line.split(b"|")[0])) for line in telling) >= len(telling):
        return "libsvm"
    if lines and (_WABBIT.match(lines[0]) or (_TAGGED.match(lines[0]) and any(map(_WABBIT.match, lines)))):
        return "vw"
    return None


def check_options(settings: ModelSettings, source: str, form: str) -> None:
    """Refuse the options that a model cannot apply to text of this ``form``."""
    if settings.categories or settings.text or (form == "libsvm" and settings.needs_names):
        what = "columns" if settings.categories or settings.text else "columns or namespaces"
        raise IncompatibleError(
            f"There are no named {what} in {source}. Leave out the options that name them."
        )


def refuse_shifted(source: str, text: bytes, width: int, known: int) -> None:
    """Check text with indices below ``width``, for a model whose ``known`` ones start at 0."""
    if known and width == known + 1 and not re.search(rb"(?<!\S)0:", text):
        raise InputError(
            f"The model's features are numbered from 0 to {known - 1}, but {source} has an index {known} and no "
            "index 0, so each may be off by one. Write the indices from 0. If they are right, add 0:0 to it."
        )


def ignored_seeds(settings: ModelSettings) -> Indices:
    """The seeds of the namespaces to leave out."""
    return np.array([seed_of(name) for name in settings.ignore], np.int64)


class _BlockParser:
    """Parses one block after another. ``names`` gets the features' names, or is None when predicting."""

    def __init__(
        self, form: str, settings: ModelSettings, schema: FeatureSchema, names: FeatureNames | None
    ) -> None:
        self.tracker = NamespaceTracker(schema.namespaces)
        self._form, self._settings, self._names = form, settings, names
        self._pairing = pairing.pairing_of(settings, pairing.NAMESPACE, settings.pairs)
        self._ignored, self._pool = ignored_seeds(settings), TokenPool()
        self._scratch = make_tokens([], 0, 0, settings.mask)

    def parse(self, text: bytes, headers: Records) -> tuple[int, Tokens, Chunks]:
        """Fill ``headers``. Return the number of rows, tokens over their text, and what gives their features."""
        settings, room, writes = self._settings, len(text) // 2 + 1, not self._settings.interactions
        lent = self._pool.make([] if writes else [text], len(headers), room, settings.mask)
        self._pool.lend(lent)
        tokens = lent
        if writes:
            tokens = self._scratch = make_tokens([text], len(headers), room, settings.mask, self._scratch)
        sink = make_sink(self.tracker.table, lent, self._names, writes=writes)
        if self._form == "vw":
            count = parsers.parse_wabbit(tokens, settings.largest_value, self._ignored, headers, sink)
        else:
            count = parsers.parse_libsvm(tokens, settings.largest_value, headers, sink)
        if writes:
            return count, tokens, lambda _: pairing.to_rows(lent, count, self._pairing, None)
        return count, tokens, partial(pairing.to_rows, tokens, count, self._pairing)


def read(
    source: Source,
    form: str,
    settings: ModelSettings,
    schema: FeatureSchema,
    names: FeatureNames | None,
    from_zero: bool,
) -> Iterator[ParsedBlock]:
    """The blocks of a file whose ``form`` is "libsvm" or "vw". ``names`` is None unless they are to be learnt.

    ``from_zero`` says that the model's indices start at 0.
    """
    check_options(settings, source.name, form)
    # As with columns, only the first input must have what the options name.
    unmet, learning = (
        set(settings.ignore + settings.paired if schema.named is None else ()),
        names is not None,
    )
    before, schema = schema, schema.unnamed(source.name)
    if form == "libsvm":
        before.check_indices(source.name, learning=learning)
    parser, checked, line = _BlockParser(form, settings, schema, names), form == "libsvm", 1
    found: list[str] = []
    for text in whole_lines(source.blocks(BLOCK_BYTES)):
        headers = make_headers(text)
        count, tokens, chunks = parser.parse(text, headers)
        found, width = parser.tracker.found(tokens.text)
        if not checked and (found or width):
            before.require_overlap(source.name, found, indices=width > 0, learning=learning)
            checked = True
        if from_zero and form == "libsvm" and width > before.width:
            refuse_shifted(source.name, text, width, before.width)
            from_zero = False
        schema = schema.unnamed(source.name, max(width, int(form == "libsvm")), namespaces=found)
        unmet = {name for name in unmet if not re.search(rb"\|%s[\s:|]" % re.escape(encode(name)), text)}
        lines, headers = len(headers), headers[:count]
        place = places(source.name, line, headers)
        faults = {
            row: f"{place(row)}: {explain(text, headers[row], settings.largest_value)}"
            for row in np.flatnonzero(headers["fault"]).tolist()
        }
        yield ParsedBlock(
            schema,
            place,
            headers["outcome"].copy(),
            headers["outcome"].item,
            headers["weight"].copy(),
            faults,
            chunks,
            headers["offset"].copy(),
            partial(_tags, text, headers) if form == "vw" else None,
        )
        line += lines
    unknown = sorted(set(found) - set(before.namespaces))
    if unknown and not learning and len(before.namespaces) < MAX_NAMESPACES:
        log.info(
            "%s also has %s, which the model has not learnt from.", source.name, spell_namespaces(unknown)
        )
    if unmet:
        raise IncompatibleError(
            f"{source.name} has no namespace {min(unmet)!r}. Give --ignore and --interact a namespace's whole name."
        )


def _tags(text: bytes, headers: Records) -> list[str]:
    return [text[start:end].decode(errors="replace") for start, end in headers[["text", "text_end"]].tolist()]


def explain(text: bytes, header: Record, largest: float) -> str:
    """What is wrong with a row of ``text`` that has a fault."""
    word, reason = (
        text[header.fault_start : header.fault_end].decode(errors="replace"),
        _REASONS[header.fault],
    )
    if re.fullmatch(_FIELDS, word.encode()):
        reason = _NO_FIELDS
    elif header.fault == parsers.BAD_VALUE:
        value = word.partition(":")[2] or ("" if ":" in word else "1")
        if re.fullmatch(
            r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", value, re.IGNORECASE | re.ASCII
        ):
            reason = too_large(float(value), largest)
    return f"{shorten(word)!r} {reason}"
