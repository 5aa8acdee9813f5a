"""What the text of one cell means. The patterns suit both Python's and Polars' regular expressions."""

import re
from collections.abc import Iterable, Sequence

# How people and programs write "no value", in lower case.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "\\n"}
    | {"-", "--", "–", "—", "?", "."}
)

# Spaces of any width, and the Swiss apostrophe, part thousands whatever the decimal mark is.
GROUPING = " \u00a0\u202f\u2009'’"
CURRENCY = "$€£¥₹"


def _number_pattern(decimal: str, group: str) -> str:
    thousands = rf"[1-9][0-9]{{0,2}}(?:[{group}{GROUPING}][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    groups = f"{thousands}|{lakhs}"
    digits = rf"(?:(?:[0-9]+|{groups})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    amount = rf"(?:[{CURRENCY}]\s?)?{digits}(?:\s?[{CURRENCY}])?"
    return rf"^(?:[+\-−]?(?:{amount}|(?i:inf|infinity))|[{CURRENCY}]-{digits}|\({amount}\))$"


# A number as it is written under each decimal mark. Accountants put a negative one in brackets.
NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}

# Text that a spreadsheet would run or a reader would trim. It is written after an apostrophe, and so is
# such text that has apostrophes before it already, so that taking one off always gives the original.
HAZARD = r"^'*[=+\-@＝＋－＠\s]|\s$"
HARMLESS = r"^-[0-9]+(?:\.[0-9]+)?$"

_POINT, _COMMA = re.compile(NUMBER["."]), re.compile(NUMBER[","])
_WHOLE = re.compile(r"(-?[0-9]+)(?:[.,]00?)?")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|average|mean", re.IGNORECASE)
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}([-/.]\d{1,4}([T ,].*)?)?|\d{4}[-:/._ ]?[QWM]\d\d?"
    r"|\d\d?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}( .*)?"
    r"|[^\W\d]{3,9}\.? \d\d?, \d{4}( .*)?"
)


def is_missing(cell: str) -> bool:
    """Whether a trimmed cell stands for no value."""
    return cell.lower() in MISSING


def missing_words(words: Iterable[str] | None) -> frozenset[str]:
    """The user's own spellings of "no value", in the form that cells are compared in."""
    return frozenset(word.strip().lower() for word in words or ())


def with_float_forms(words: Iterable[str]) -> frozenset[str]:
    """These words, and each whole number among them as integers and floats are saved: -1, -1.0, -1,00."""
    own = frozenset(words)
    wholes = (found[1] for found in map(_WHOLE.fullmatch, own) if found)
    return own.union(whole + tail for whole in wholes for tail in ("", ".0", ".00", ",0", ",00"))


def is_total(cell: str) -> bool:
    """Whether a cell labels a row of totals."""
    return bool(_TOTAL.fullmatch(cell.strip().rstrip(": ")))


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number under either decimal mark."""
    return bool(_POINT.match(cell) or _COMMA.match(cell))


def is_date(cell: str) -> bool:
    """Whether a trimmed cell looks like a date, and not like a number too."""
    return bool(_DATE.fullmatch(cell)) and not is_number(cell)


def is_value(cell: str) -> bool:
    """Whether a trimmed cell looks like a number or a date, rather than a name."""
    return is_number(cell) or bool(_DATE.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a trimmed cell is neither missing nor a value."""
    return not (is_missing(cell) or is_value(cell))


def is_remark(row: Sequence[str]) -> bool:
    """Whether a row is some words in its first cell and nothing more, as a footnote is."""
    return is_word(row[0].strip()) and not any(cell.strip() for cell in row[1:])


def evident_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark under which more of ``cells`` are numbers, or None if they do not tell."""
    lead = sum(bool(_POINT.match(cell)) - bool(_COMMA.match(cell)) for cell in set(cells))
    return None if lead == 0 else "." if lead > 0 else ","


def _is_hazard(text: str) -> bool:
    return bool(re.search(HAZARD, text)) and not re.fullmatch(HARMLESS, text)


def escape(text: str) -> str:
    """``text`` as it is written to CSV."""
    return f"'{text}" if _is_hazard(text) else text


def unescape(cell: str) -> str:
    """The text that a cell stands for: what `escape` was given, or else the cell trimmed."""
    return cell[1:] if cell.startswith("'") and _is_hazard(cell[1:]) else cell.strip()
