"""Options that several commands share. Use each as a parameter's type: ``json: Json = False``."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

_READING = "Reading the file (only when it is ambiguous)"

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the summary.")]

DateFormat = Annotated[
    str | None,
    typer.Option(
        "--date-format",
        metavar="FORMAT",
        help="How dates are spelt, as in %d/%m/%Y.",
        rich_help_panel=_READING,
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','.", rich_help_panel=_READING),
]
Delimiter = Annotated[
    str | None,
    typer.Option(
        "--delimiter",
        metavar="MARK",
        help="What parts the cells, as in ';' or tab.",
        rich_help_panel=_READING,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", metavar="NAME", help="The text's encoding, as in cp1250.", rich_help_panel=_READING
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option("--sheet", metavar="NAME", help="The workbook's sheet to read.", rich_help_panel=_READING),
]
HeaderLine = Annotated[
    int | None,
    typer.Option(
        "--header-line", metavar="N", min=1, help="The line with the column names.", rich_help_panel=_READING
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        "--missing",
        metavar="WORD",
        help="Another spelling of no value, as in ND or -999. Repeat it for more.",
        rich_help_panel=_READING,
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="A,B,...",
        help="The column names of a file that has no header.",
        rich_help_panel=_READING,
    ),
]


Command = Callable[..., None]


def with_reading_options(**extra: Any) -> Callable[[Command], Command]:
    """Declare a command's last parameter, ``**reading``, as ``extra`` options and those for reading a table."""
    table = {"delimiter": Delimiter, "decimal": Decimal, "encoding": Encoding, "sheet": Sheet}
    table |= {"header_line": HeaderLine, "missing": Missing, "columns": Columns}
    shared = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=False if get_args(option)[0] is bool else None,
            annotation=option,
        )
        for name, option in (extra | table).items()
    ]

    def decorate(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        command.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return decorate
