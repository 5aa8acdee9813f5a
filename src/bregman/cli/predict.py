"""``bregman predict``: apply a linear model to files."""

from pathlib import Path
from typing import Annotated

import typer

from bregman.cli import options, paths, streams, terminal
from bregman.tables.text import counted


def command(
    files: streams.Files,
    model: Annotated[Path, typer.Option("--model", metavar="FILE", help="A model saved by train.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", metavar="OUT", help="A .csv, .tsv, .csv.gz or .parquet file; else they are printed."
        ),
    ] = None,
    skip_bad: streams.SkipBad = False,
    format: streams.Format = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Predict each row of some files, in their order."""
    output = None if str(output) == "-" else output
    paths.check_outputs([*files, model], {"--output": output})
    from bregman.io.write import check_table_name
    from bregman.linear import outputs, streaming
    from bregman.linear.readers.blocks import ReadOptions

    if output is not None:
        check_table_name(output)
    state = streams.load_model(model)._state
    request = ReadOptions(None, None, format, delimiter, decimal, encoding, sheet, header_line, skip_bad)
    progress = streaming.begin(state, files)
    with streams.progress_bar(progress, lambda: counted(progress.rows, "row")) as show:
        outputs.write(streaming.predict(state, files, request, progress, show), output)
    classes = state.labels.classes
    positive = f"; the positive class is {classes[1]!r}" if len(classes) == 2 else ""
    skipped = f" Skipped {progress.skipped:,} as malformed, with no prediction." * bool(progress.skipped)
    terminal.note(f"Predicted {counted(progress.rows, 'row')}{positive}.{skipped}")
