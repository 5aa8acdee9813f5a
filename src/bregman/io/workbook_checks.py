"""What the spreadsheet reader does not tell: a sheet's size before it is loaded, and cells that it reads as empty."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree

from bregman.errors import FileError
from bregman.tables.text import counted

MAX_UNPACKED_BYTES = 2 << 30
MAX_CELLS = 100_000_000

_TAG = rb"<(?:\w+:)?"
_CELLS = re.compile(_TAG + rb"""c(?=\s)[^>]*?\sr=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")
_ROWS = re.compile(_TAG + rb"""row(?=\s)[^>]*?\sr=["'](\d+)["'][^>]*(?<!/)>""")
_ERRORS = re.compile(rb"""\st=["']e["']""")
_FORMULAS = re.compile(
    _CELLS.pattern + rb"\s*" + _TAG + rb"f\b[^>]*(?:/>|>[^<]*<[^>]*>)\s*(?:" + _TAG + rb"v>([^<]*))?"
)
# In the old binary format: a record of an error, or of a formula whose result is one.
_XLS_ERROR = re.compile(
    rb"\x05\x02\x08\x00.{6}[\x00\x07\x0f\x17\x1d\x24\x2a]\x01|\x06\x00.{8}\x02.[\x00\x07\x0f\x17\x1d\x24\x2a].{3}\xff\xff",
    re.DOTALL,
)
_CURE = "Open the workbook in a spreadsheet program and save it."


@dataclass
class _SheetScan:
    """``unvalued`` and ``zero`` are the formulas with no result and with 0, by column and row."""

    rows: int = 0
    columns: int = 0
    errors: int = 0
    formulas: int = 0
    unvalued: list[tuple[bytes, bytes]] = field(default_factory=list)
    zero: list[tuple[bytes, bytes]] = field(default_factory=list)


class WorkbookChecks:
    """Refuses a workbook that is too large, since a sheet is loaded whole, empty cells included."""

    def __init__(self, content: bytes, source: str) -> None:
        self._source = source
        self._scans: dict[str, _SheetScan] = {}
        self._xls_errors = not content.startswith(b"PK") and bool(_XLS_ERROR.search(content))
        self._uncalculated = False
        if not content.startswith(b"PK"):
            return
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise self._too_large()
            if "xl/workbook.xml" in archive.namelist():
                self._scans = self._scan_sheets(archive)

    def _scan_sheets(self, archive: zipfile.ZipFile) -> dict[str, _SheetScan]:
        book, links = (
            ElementTree.fromstring(archive.read(name))
            for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        self._uncalculated = any(item.get("fullCalcOnLoad") in ("1", "true") for item in book.iter())
        targets = {
            link.get("Id"): link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links
        }
        members, scans = {name.lower(): name for name in archive.namelist()}, {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            if member := members.get(str(PurePosixPath("xl", targets.get(link, ""))).lower()):
                with archive.open(member) as stream:
                    scans[sheet.get("name", "")] = scan = _scan(stream)
                if scan.rows * scan.columns > MAX_CELLS:
                    raise self._too_large()
        return scans

    def _too_large(self) -> FileError:
        return FileError(
            f"{self._source} is too large: a workbook may unpack to {MAX_UNPACKED_BYTES >> 30} GiB, and a sheet "
            f"may span {MAX_CELLS:,} cells. Delete stray cells far from the table, or save it as CSV."
        )

    def notes(self, sheet: str) -> list[str]:
        """What will be read as empty in ``sheet``. Rows of formulas without results are refused."""
        scan, notes = self._scans.get(sheet, _SheetScan()), []
        if scan.errors or self._xls_errors:
            notes.append(f"{self._source} has cells with errors such as #DIV/0!; read them as empty.")
        # Some libraries save no value for a formula, or 0, and leave the work to whoever opens the file.
        zeros = scan.zero if self._uncalculated and len(scan.zero) == scan.formulas else []
        for cells in scan.unvalued, zeros:
            # Formulas in just a row or two are totals.
            if len({row for _, row in cells}) > 2:
                raise FileError(f"{self._formulas(sheet, cells)} never been calculated. {_CURE}")
        if scan.unvalued:
            notes.append(f"{self._formulas(sheet, scan.unvalued)} no saved value; read as empty.")
        return notes

    def _formulas(self, sheet: str, cells: list[tuple[bytes, bytes]]) -> str:
        first, verb = b"".join(cells[0]).decode(), "has" if len(cells) == 1 else "have"
        return f"{self._source}, sheet {sheet!r}: {counted(len(cells), 'formula')}, from {first} on, {verb}"


def _scan(stream: IO[bytes]) -> _SheetScan:
    """The tag that declares a sheet's size may be absent or wrong, so go by the cells."""
    scan = _SheetScan()
    for block in _whole_rows(stream):
        letters, rows = zip(*(_CELLS.findall(block) or [(b"", b"0")]), strict=True)
        widths = [_column_number(name) for name in set(letters)]
        if not letters[0]:
            # Cells may leave out their addresses, and then follow one another.
            widths = [len(re.findall(_TAG + rb"c[\s/>]", row)) for row in block.split(b"row>")]
            rows = (b"0", *_ROWS.findall(block))
        scan.rows, scan.columns = max(scan.rows, *map(int, set(rows))), max(scan.columns, *widths)
        scan.errors += len(_ERRORS.findall(block))
        for match in _FORMULAS.finditer(block) if re.search(_TAG + rb"f\b", block) else ():
            scan.formulas += 1
            # A formula may well give empty text.
            if not match[3] and not re.search(rb"""\st=["']str["']""", match[0]):
                scan.unvalued.append((match[1], match[2]))
            elif match[3] == b"0":
                scan.zero.append((match[1], match[2]))
    return scan


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    parts: list[bytes] = []
    while more := stream.read(1 << 20):
        head, mark, rest = more.rpartition(b"row>")
        if mark:
            yield b"".join([*parts, head, mark])
            parts = []
        parts.append(rest)
    yield b"".join(parts)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * int(26**power) for power, letter in enumerate(reversed(letters.upper())))
