"""A line of Vowpal Wabbit or LIBSVM text as a row."""

import numpy as np

from bregman.compiled import bind
from bregman.errors import InputError
from bregman.linear.features.namespaces import find_namespaces, mark_namespaces, seeds_of
from bregman.linear.features.pairing import NAMESPACE, pairing_of
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.readers import sparse
from bregman.linear.readers.sparse_parsers import parse_libsvm, parse_wabbit
from bregman.linear.serving.buffers import RowBuffers, write_row
from bregman.linear.settings import ModelSettings

_SOURCE = "the line"


class LineParser:
    """Parses lines for a model that has this ``schema``."""

    def __init__(self, settings: ModelSettings, schema: FeatureSchema, buffers: RowBuffers) -> None:
        schema.unnamed(_SOURCE)
        sparse.check_options(settings, _SOURCE, "vw")
        self.pairing = pairing_of(settings, NAMESPACE, settings.pairs)
        self._settings, self._schema, self._buffers = settings, schema, buffers
        self._ignored, self._seeds = seeds_of(settings.ignore), seeds_of(schema.namespaces)
        self._seen = np.zeros(len(self._seeds), bool)
        self._arguments = buffers.tokens, settings.largest_value, self._ignored, buffers.headers
        self._parse_wabbit = bind(parse_wabbit, *self._arguments)
        self._mark = bind(mark_namespaces, buffers.tokens, 0, self._seeds, self._seen)
        self._write = bind(write_row, buffers.tokens, buffers.writer)

    def write(self, text: bytes, *, learning: bool) -> tuple[FeatureSchema, float, float, float]:
        """Fill the buffers from a line that fits them.

        Return the schema of a model that has learnt from it, and its label or NaN, weight and initial score.
        """
        buffers, largest = self._buffers, self._settings.largest_value
        if text.find(b"\n") < len(text) - 1:
            raise InputError("The text has several lines. Give one at a time.")
        buffers.text[: len(text)] = text
        if b"|" in text and (b"#" not in text or sparse.guess_format(text) != "libsvm"):
            count = self._parse_wabbit(*self._arguments)
        else:
            sparse.check_options(self._settings, _SOURCE, "libsvm")
            count = parse_libsvm(buffers.tokens, largest, buffers.headers)
        if not count:
            raise InputError("The line is empty. Write a row with no features as |.")
        *_, fault, _, _, label, weight, offset = buffers.headers.item(0)
        if fault:
            raise InputError(f"In the line, {sparse.explain(text, buffers.headers[0], largest)}")
        self._write(buffers.tokens, buffers.writer)
        return self._schema_after(learning), label, weight, offset

    def _schema_after(self, learning: bool) -> FeatureSchema:
        tokens, schema = self._buffers.tokens, self._schema
        used = tokens.starts.item(1)
        unknown, width = self._mark(tokens, used, self._seeds, self._seen)
        if unknown < 0 and width <= schema.width and schema.named is False and not schema.dense:
            return schema
        found, width = find_namespaces(tokens, used, schema.namespaces)
        schema.require_overlap(_SOURCE, found, indices=width > 0, learning=learning)
        return schema.unnamed(_SOURCE, width, namespaces=found)
