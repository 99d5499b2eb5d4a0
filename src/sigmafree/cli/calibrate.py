"""`sigmafree calibrate`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sigmafree.cli import options, printable
from sigmafree.cli.models import MODELS, class_of, model_name
from sigmafree.cli.progress import tracked

if TYPE_CHECKING:
    from sigmafree.io.table import Table


class Prior(StrEnum):
    robust = "robust"
    mle = "mle"


def _read_truth(path: Path) -> Any:
    """A model's fields in JSON, alone or as `fit --json` prints them; or its matrix, as a table."""
    from sigmafree.io import read_table
    from sigmafree.io.table import blaming

    if path.suffix.lower() != ".json":
        table = read_table(path)
        return table.numbers(table.numeric)
    data = path.read_bytes()
    with blaming(str(path)):
        stored = json.loads(data)
        if (truth := stored.get("model", stored) if isinstance(stored, dict) else stored) is None:
            raise ValueError("it holds no model")
    return truth


def _marked(table: "Table", column: str) -> Any:
    marks = table.numbers(table.select([column]))
    if marks.shape[1] != 1 or not ((marks == 0) | (marks == 1)).all():
        raise ValueError(f"{table.source}: --true-inliers must be one column, with 1 for inliers and 0 for the rest")
    return marks[:, 0] == 1


def calibrate(
    model: Annotated[str, Argument(metavar="MODEL", help=", ".join(MODELS))],
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Two or more problems, one to a file.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.json", help="Where to save the score.")],
    truth: Annotated[
        str | None, Option(metavar="FILE", help="Each problem's true model, such as '{name}.json' or '{name}_H.txt'.")
    ] = None,
    true_inliers: Annotated[str | None, Option(metavar="COLUMN", help="A column with 1 for true inliers.")] = None,
    prior: Annotated[Prior, Option(help="IG-Robust or IG-MLE.")] = Prior.robust,
    columns: Annotated[str | None, Option("--columns", "-c", metavar="A,B,...", help="By name or number.")] = None,
    response: Annotated[str | None, Option(metavar="COLUMN", help="The y of linear.")] = None,
    quality: Annotated[str | None, Option(metavar="COLUMN", help="Higher for likelier inliers.")] = None,
    noise: Annotated[str | None, Option(metavar="COLUMN", help="In proportion to each row's noise.")] = None,
    camera: options.Cameras = None,
    header: Annotated[int | None, Option(metavar="LINE", help="The line with the column names, or 0.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The worksheet.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Learn a score for --score from a few problems.

    The noise of each comes from its true model, from its true inliers, or with neither from a fit. In --truth, {name}
    stands for the problem's path without its suffix.
    """
    from sigmafree.calibration.learning import Evidence
    from sigmafree.cli.columns import Asked, from_table
    from sigmafree.io import read_table
    from sigmafree.io.atomic import check_outputs

    name = model_name(model)
    if truth and true_inliers:
        raise ValueError("give --truth or --true-inliers, not both")
    if response and name != "linear":
        raise ValueError(f"--response is for linear, not for {name}")
    if output.suffix.lower() != ".json":
        raise ValueError(f"--output must end in .json, by which --score knows it, and it is {output}")
    truths = {path: Path(truth.replace("{name}", str(path.with_suffix("")))) for path in files} if truth else {}
    check_outputs([output], [*files, *truths.values(), *map(Path, camera or ())])
    cameras, evidence = options.cameras_for(name, camera), Evidence(class_of(name), prior.value)
    # Asked for as a feature, the column of marks is not taken for a coordinate.
    asked = Asked(
        options.names_in(columns), response, quality, noise=noise, features=[true_inliers] if true_inliers else []
    )
    for path in tracked(files, "Measuring the noise"):
        table = read_table(path, header=header, decimal=decimal, sheet=sheet)
        data = from_table(table, name, asked)
        known = _read_truth(truths[path]) if truth else _marked(table, true_inliers) if true_inliers else None
        per_row = {option: data.options.get(option) for option in ("quality", "noise")}
        evidence.add(table.source, (*data.arrays, *cameras), known, {"seed": seed} | per_row)
    score = evidence.calibration()
    score.save(output)
    for note in evidence.left_out:
        print(f"sigmafree: left out {printable(note)}", file=sys.stderr)
    sigmas = [sigma for sigma in score.sigmas if sigma is not None]
    print(f"{name}, from {len(sigmas)} of {len(files)} problems")
    print(f"  sigma       {min(sigmas):.3g} to {max(sigmas):.3g}")
    print(f"  prior       shape {score.prior[0]:.3g}, rate {score.prior[1]:.3g} ({prior})")
    print(f"  half-width  {score.half_width:.3g}")
    print(printable(f"Saved {output}. Use it with --score {output}"))
