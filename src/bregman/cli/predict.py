"""``bregman predict``: apply a linear model to files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bregman.cli import paths, streams, terminal
from bregman.tables.text import counted


@streams.with_reading_options
def command(
    files: streams.Files,
    model: streams.Model,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", metavar="OUT", help="A .csv, .tsv, .csv.gz or .parquet file; else they are printed."
        ),
    ] = None,
    **reading: Any,
) -> None:
    """Predict each row of some files, in their order. Lines on a pipe are answered as they come."""
    output = None if str(output) == "-" else output
    paths.check_outputs([*files, model], {"--output": output})
    from bregman.io.write import check_table_name
    from bregman.linear import outputs, streaming
    from bregman.linear.readers.blocks import ReadOptions

    if output is not None:
        check_table_name(output)
    learner = streams.load_model(model)
    request = ReadOptions(**reading)
    progress = streaming.begin(learner, files)
    with streams.progress_bar(progress, lambda: counted(progress.rows, "row")) as show:
        outputs.write(streaming.predict(learner, files, request, progress, show), output)
    classes = learner.classes
    positive = f"; the positive class is {classes[1]!r}" if len(classes) == 2 else ""
    skipped = f" Skipped {progress.skipped:,} as malformed, with no prediction." * bool(progress.skipped)
    terminal.note(f"Predicted {counted(progress.rows, 'row')}{positive}.{skipped}")
