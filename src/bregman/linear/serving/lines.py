"""A line of Vowpal Wabbit or LIBSVM text as a row."""

from typing import Any

from bregman.compiled import kernel
from bregman.compiled.partial import with_arguments
from bregman.errors import InputError
from bregman.linear.features.namespaces import NamespaceTable, NamespaceTracker
from bregman.linear.features.pairing import NAMESPACE, pairing_of
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.readers import sparse
from bregman.linear.readers.sink import make_sink
from bregman.linear.readers.sparse_parsers import parse_libsvm, parse_wabbit
from bregman.linear.serving.buffers import RowBuffers
from bregman.linear.settings import ModelSettings

_SOURCE = "the line"


class LineParser:
    """Parses lines for a model that has this ``schema``."""

    def __init__(self, settings: ModelSettings, schema: FeatureSchema, buffers: RowBuffers) -> None:
        schema.unnamed(_SOURCE)
        sparse.check_options(settings, _SOURCE, "vw")
        self.pairing = pairing_of(settings, NAMESPACE, settings.pairs)
        self._settings, self._schema, self._buffers = settings, schema, buffers
        self._tracker = NamespaceTracker(schema.namespaces)
        self._sink = make_sink(self._tracker.table, buffers.tokens, None, writes=False)
        ignored = sparse.ignored_seeds(settings)
        self._arguments = buffers.tokens, settings.largest_value, ignored, buffers.headers, self._sink
        self._parse_wabbit: Any = None
        self._parse_libsvm: Any = None

    def write(self, text: bytes, *, learning: bool) -> tuple[FeatureSchema, float, float, float]:
        """Fill the buffers from a line that fits them.

        Return the schema of a model that has learnt from it, and its label or NaN, weight and initial score.
        """
        buffers, largest = self._buffers, self._settings.largest_value
        if text.find(b"\n") < len(text) - 1:
            raise InputError("The text has several lines. Give one at a time.")
        buffers.text[: len(text)] = text
        if b"|" in text and (b"#" not in text or sparse.guess_format(text) != "libsvm"):
            self._parse_wabbit = self._parse_wabbit or with_arguments(parse_wabbit, self._arguments)
            count = self._parse_wabbit()
        else:
            sparse.check_options(self._settings, _SOURCE, "libsvm")
            arguments = buffers.tokens, largest, buffers.headers, self._sink
            self._parse_libsvm = self._parse_libsvm or with_arguments(parse_libsvm, arguments)
            count = self._parse_libsvm()
        if not count:
            raise InputError("The line is empty. Write a row with no features as |.")
        *_, fault, _, _, label, weight, offset = buffers.headers.item(0)
        if fault:
            raise InputError(f"In the line, {sparse.explain(text, buffers.headers[0], largest)}")
        schema = self._schema_after(learning)
        if self._schema.dense:
            sparse.refuse_shifted(_SOURCE, text, schema.width, self._schema.width)
        return schema, label, weight, offset

    def _schema_after(self, learning: bool) -> FeatureSchema:
        schema, tokens, known = self._schema, self._buffers.tokens, len(self._schema.namespaces)
        count, width = self._tracker.table.extent.item(0)
        if count == known and width <= schema.width and schema.named is False and not schema.dense:
            return schema
        # Earlier lines have left their marks, so go over this one alone.
        self._tracker.clear(known)
        _note(self._tracker.table, tokens, tokens.starts.item(1))
        found, width = self._tracker.found(tokens.text)
        self._tracker.clear(known)
        schema.require_overlap(_SOURCE, found, indices=width > 0, learning=learning)
        return schema.unnamed(_SOURCE, width, namespaces=found)


_note = kernel(NamespaceTable.note)
