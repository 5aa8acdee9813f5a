"""Options that several commands share. Use each as a parameter's type: ``decimal: Decimal = None``."""

from typing import Annotated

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
