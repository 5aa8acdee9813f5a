"""CSV and its kin, as people save them. The layout is told as for any other table."""

import logging
import re
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from itertools import islice, takewhile
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.errors import FileError
from bregman.io.dialect import Layout, sniff, split
from bregman.io.source import MAX_LINE_BYTES, Source
from bregman.linear.features import pairing
from bregman.linear.features.canonical import composed
from bregman.linear.features.roles import role_of
from bregman.linear.features.schema import CATEGORY, LABEL, NUMBER, UNDECIDED, WEIGHT, FeatureSchema
from bregman.linear.features.tokens import TokenPool, Tokens, make_tokens, spellings_with
from bregman.linear.readers import blocks
from bregman.linear.readers import delimited_parser as parser
from bregman.linear.readers.blocks import BLOCK_BYTES, ParsedBlock, ReadOptions
from bregman.linear.readers.footers import Footer, note_skipped
from bregman.linear.rows import NOT_A_NUMBER, Indices, Record, Records, too_large
from bregman.linear.settings import ModelSettings
from bregman.tables import cells
from bregman.tables.columns import Place
from bregman.tables.text import counted, shorten

SURVEY_ROWS = 1000
_HUNDREDS = re.compile(r"\s*-?[1-9][0-9]{1,2}\s*")

log = logging.getLogger("bregman.linear")


class Delimited:
    """One file. A column's role is judged from the rows that follow its first value."""

    def __init__(
        self, source: Source, request: ReadOptions, settings: ModelSettings, schema: FeatureSchema
    ) -> None:
        self._source, self._request, self._settings, self._schema = source, request, settings, schema
        self._layout: Layout = sniff(
            request.head(source, (request.header_line or int(request.columns is None)) + 1),
            source.name,
            delimiter=request.delimiter,
            decimal=request.decimal,
            header_line=request.header_line,
            missing=request.missing,
            columns=request.columns,
        )
        self._mark = self._layout.decimal
        self._usual_mark = "," if self._layout.delimiter == ";" else "."
        self._spellings = spellings_with(
            self._layout.missing, self._mark or self._usual_mark, schema.verbatim
        )
        self._live = request.is_live(source)
        self._reserved = request.reserve(self._layout.names, source.name)
        # Kept from block to block: freeing so much would make the allocator give pages back each time.
        self._spares, self._odd = TokenPool(), np.empty(0, parser.ODD_CELL)
        self._line = self._layout.skip_lines + 1
        for note in self._layout.notes:
            log.info("%s", note)

    def __iter__(self) -> Iterator[ParsedBlock]:
        rest, footer = b"", Footer(self._layout, live=self._live)
        for index, text in enumerate(footer.held_back(self._body())):
            if not (text.isascii() or self._schema.verbatim):
                text = self._composed(text)
            if index == 0:
                self._survey(text)
            rest = yield from self._blocks(rest + text, last=False)
        yield from self._blocks(rest, last=True)
        for line, label in footer.labels():
            note_skipped(f"{self._source.name}, line {self._line + line}", label)

    def _body(self) -> Iterator[bytes]:
        """The text below the header, starting with enough of it to judge the columns by."""
        texts = blocks.whole_lines(self._source.blocks(BLOCK_BYTES))
        head, skipped = b"", self._layout.skip_lines
        wanted = SURVEY_ROWS if self._request.learns else 1
        for text in texts:
            head += text
            if head.count(b"\n") >= skipped + (wanted if len(head) < BLOCK_BYTES else 1):
                break
        *above, body = (head + b"\n" * (skipped - head.count(b"\n"))).split(b"\n", skipped)
        # The layout passes over empty rows at the top, but they too may need a prediction.
        empty = re.compile(rb'(\s|""|%s)*' % re.escape(self._layout.delimiter.encode()))
        if rows := list(takewhile(empty.fullmatch, reversed(above))):
            body, self._line = b"\n".join([*reversed(rows), body]), self._line - len(rows)
        name = max(self._layout.names, key=len).encode()
        # A lone column's name may well be one of its values.
        headers = [line + b"\n" for line in above if name in line and len(self._layout.names) > 1][-1:]
        yield self._without(headers, body)
        for text in texts:
            yield self._without(headers, text)

    def _without(self, headers: list[bytes], text: bytes) -> bytes:
        """Blank out the column names where they come again, as in files that were joined end to end."""
        for header in headers:
            if header in text and (kept := (b"\n" + text).replace(b"\n" + header, b"\n\n")[1:]) != text:
                log.info("%s: skipped the column names where they come again.", self._source.name)
                return kept
        return text

    def _composed(self, text: bytes) -> bytes:
        """No delimiter may come of it: neither a space, nor a semicolon from the Greek question mark."""
        space = "\t" if self._layout.delimiter == " " else " "
        return "\u037e".join(composed(part, space) for part in text.decode().split("\u037e")).encode()

    def _survey(self, text: bytes, decide: int = -1) -> None:
        """Judge the new columns by the first rows of ``text``, and column ``decide`` come what may."""
        layout, width = self._layout, len(self._layout.names)

        @cache
        def sample() -> list[tuple[str, ...]]:
            rows = split(text.decode(errors="replace"), layout.delimiter, self._source.name, strict=False)
            # A row of another width may have its cells in the wrong columns.
            even = [row for _, row in islice(rows, SURVEY_ROWS) if len(row) >= width and not any(row[width:])]
            return list(zip([""] * width, *even, strict=False))

        def judge(position: int) -> int:
            role = role_of(layout.names[position], sample()[position], layout.missing)
            return CATEGORY if role == UNDECIDED and position == decide else role

        self._cells = sample
        self._schema, self._plan = self._schema.table(
            self._settings,
            self._source.name,
            layout.names,
            judge if self._request.learns else None,
            self._reserved,
        )

    def _sample(self) -> tuple[dict[str, Any], Any]:
        columns = [column[1:] for column in self._cells()]
        features = {self._layout.names[at]: columns[at] for at in self._plan.having(NUMBER, CATEGORY)}
        return features, columns[self._plan.having(LABEL)[0]]

    def _blocks(self, text: bytes, *, last: bool) -> Generator[ParsedBlock, None, bytes]:
        """Parse ``text``, and return any row whose quotation mark the next block may close."""
        while text:
            plan, headers = self._plan, blocks.make_headers(text)
            most = len(text) // 2 + 2 * len(headers) + 1
            room = min(most, len(headers) * len(plan.columns))
            entries = most * self._settings.ngrams if self._schema.texts else room
            tokens = self._spares.make([plan.text, text], len(headers), entries, self._settings.mask)
            dialect = parser.CsvDialect(
                ord(self._layout.delimiter),
                ord(self._mark) if self._mark else -1,
                self._settings.largest_value,
                self._settings.classifies,
                self._request.target is None,
                self._live,
                len(plan.columns) - self._layout.trailing,
                self._spellings,
            )
            if len(self._odd) < room:
                self._odd = np.empty(2 * room, parser.ODD_CELL)
            odd, start = self._odd, len(plan.text)
            count, odds, read, end, why = parser.parse(
                tokens, start, start + len(text), plan.columns, dialect, headers, odd
            )
            if count:
                block = self._block(tokens, headers[:count], odd[:odds])
                self._spares.lend(tokens)
                yield block
            self._line += read
            text = text[end - start :]
            if why >= 0:
                self._survey(text, why)
            elif why == parser.OPEN_QUOTE and not last and len(text) <= MAX_LINE_BYTES:
                break
            elif why != parser.FINISHED:
                # Only this line is given up, not those that its quotation mark would swallow.
                yield self._stray_quote()
                self._line, text = self._line + 1, text.partition(b"\n")[2]
        return text

    def _stray_quote(self) -> ParsedBlock:
        headers, tokens = blocks.make_headers(b"\n"), make_tokens([], 1, 0, self._settings.mask)
        blocks.begin(headers[0], 0)
        blocks.fail(headers[0], parser.BAD_QUOTE, 0, 0)
        return self._block(tokens, headers, np.empty(0, parser.ODD_CELL))

    def _block(self, tokens: Tokens, headers: Records, odd: Records) -> ParsedBlock:
        place = blocks.places(self._source.name, self._line, headers)
        faulty = np.flatnonzero(headers["fault"]).tolist()
        faults = {row: place(row) + self._explain(headers[row]) for row in faulty}
        if len(odd):
            self._read_odd(tokens, headers, odd, place, faults)
        return ParsedBlock(
            self._schema,
            place,
            headers["text_key" if self._settings.classifies else "outcome"].copy(),
            lambda row: _text(tokens, headers[row].text, headers[row].text_end),
            headers["weight"].copy(),
            faults,
            partial(pairing.to_rows, tokens, len(headers), self._plan.pairing),
            decimal=self._mark or self._usual_mark,
            sample=self._sample,
        )

    def _explain(self, header: Record) -> str:
        if header.fault == parser.BAD_QUOTE:
            return (
                ": a quotation mark is not closed at the end of its cell. "
                'Close it, and write one that is part of the text as "".'
            )
        # The fault's span holds the number of cells, and the number up to the last value.
        width, trailing = len(self._layout.names), self._layout.trailing
        count = int(header.fault_start)
        if count == width:
            count, width = int(header.fault_end), width - trailing
        whose = "the other rows have" if width > len(self._layout.names) - trailing else "the header has"
        return (
            f" has {counted(count, 'cell')}, but {whose} {width}. Write an empty "
            f"cell for each missing value, and put quotes round a cell that holds {self._layout.delimiter!r}."
        )

    def _read_odd(
        self, tokens: Tokens, headers: Records, odd: Records, place: Place, faults: dict[int, str]
    ) -> None:
        """Read the numbers that are not plain, such as $1,250.5. Those that cannot be used are faults."""

        def cell(index: int) -> str:
            name = self._layout.names[columns[index]]
            return f"{place(rows[index])}, column {shorten(name)!r}: {shorten(texts[index])!r}"

        rows, columns, entries, content = odd["row"], odd["column"], odd["entry"], tokens.text.tobytes()
        texts = [content[start:end].decode(errors="replace") for start, end in odd[["start", "end"]].tolist()]
        values, roles = self._parse(texts, columns, cell), self._plan.columns["role"][columns]
        largest = self._settings.largest_value
        for index in np.flatnonzero(~(np.abs(values) <= largest)).tolist():
            if not np.isnan(values[index]):
                reason = too_large(values[index], largest)
            elif cells.is_number(texts[index].strip()):
                reason = (
                    f"is not a number with {self._mark!r} as the decimal mark. Correct it, or give --decimal."
                )
            else:
                reason = NOT_A_NUMBER if roles[index] == NUMBER else "is not a number. Correct it."
                reason += " If it means no value, give it to --missing." * bool(roles[index] != WEIGHT)
            faults.setdefault(int(rows[index]), f"{cell(index)} {reason}")
            values[index] = np.nan
        tokens.values[entries[roles == NUMBER]] = values[roles == NUMBER]
        for role, field in ((LABEL, "outcome"), (WEIGHT, "weight")):
            headers[field][rows[roles == role]] = values[roles == role]

    def _parse(self, texts: list[str], columns: Indices, cell: Callable[[int], str]) -> Array:
        """The values as any table's are read, or NaN. The first cells that can, settle the decimal mark."""
        import polars as pl

        from bregman.tables import numbers

        column = pl.Series(texts)
        self._mark = self._mark or cells.evident_decimal(texts)
        if self._mark is None:
            doubt = numbers.first(numbers.parse(column, ".").ne_missing(numbers.parse(column, ",")))
            if doubt is not None:
                # Beside 987, the mark of 1.204 may part thousands. With fractions alone it could only change the unit.
                wholes = self._layout.delimiter != "," and any(
                    map(_HUNDREDS.fullmatch, self._cells()[columns[doubt]])
                )
                if wholes or self._usual_mark not in texts[doubt]:
                    raise FileError(
                        f"{cell(doubt)} has two readings. Name the mark with --decimal . or --decimal ,"
                    )
                self._mark = self._usual_mark
                if self._mark == ",":
                    log.info("%s was read with a decimal comma, as is usual between semicolons.", cell(doubt))
        return numbers.parse(column, self._mark or ".").to_numpy().copy()


def _text(tokens: Tokens, start: int, end: int) -> str:
    return tokens.text[start:end].tobytes().decode(errors="replace")
