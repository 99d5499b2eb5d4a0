"""`sigmafree align`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sigmafree.cli import FOUND, NOT_FOUND, options
from sigmafree.cli.progress import working


def align(
    first: Annotated[Path, Argument(metavar="A", help="The scan to move.")],
    second: Annotated[Path, Argument(metavar="B", help="The scan that stays.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save A, moved onto B.")] = None,
    columns: Annotated[str | None, Option("--columns", "-c", metavar="X,Y,Z", help="The coordinates.")] = None,
    camera: Annotated[str | None, Option(metavar="K", help="For depth images: FX,FY,CX,CY, or a file.")] = None,
    as_json: options.Json = False,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    verdict: options.Verdict = True,
) -> None:
    """Find the rigid motion that takes scan A onto scan B, with no matches and no start."""
    import sigmafree
    from sigmafree.cli.columns import Asked, from_table
    from sigmafree.cli.report import as_json as to_json
    from sigmafree.cli.report import summary
    from sigmafree.io import read_table
    from sigmafree.io.atomic import check_outputs
    from sigmafree.io.moved import check_moved, write_moved
    from sigmafree.plot import check_format, save_plot

    check_outputs([path for path in (output, plot) if path], [first, second, Path(camera or first)])
    if plot:
        check_format(plot)
    with working("Aligning"):
        lens: Any = camera and options.camera_from(camera)
        tables = [read_table(path, camera=lens) for path in (first, second)]
        if output:
            check_moved(tables[0], output)
        a, b = (from_table(table, "plane", Asked(options.names_in(columns))) for table in tables)
        fit, notes = sigmafree.align(a.arrays[0], b.arrays[0], seed=seed, verdict=verdict), a.notes + b.notes
        if output and fit:
            notes += write_moved(tables[0], a.columns, fit.model, output)
        elif output:
            notes.append(f"{output} was not written, as the motion is not known")
        if plot:
            save_plot(plot, [fit], *fit.data)
    if as_json:
        print(to_json([fit], False, False, files=[str(first), str(second)], notes=notes))
    else:
        print(summary(f"rigid from {first} to {second}", [fit], False, [], notes))
    raise Exit(FOUND if fit else NOT_FOUND)
