"""`sigmafree fit`."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from sigmafree.cli import BAD_INPUT, FOUND, NOT_FOUND, describe, options
from sigmafree.cli.models import MODELS, Refinement, kind_of, model_name
from sigmafree.cli.options import names_in
from sigmafree.cli.progress import tracked, working

if TYPE_CHECKING:
    from sigmafree.cli.columns import Data
    from sigmafree.io.table import Table

OUTPUTS = "inliers", "outliers", "labels", "plot"
LARGE_FILE = 2**22  # Bytes from which reading and fitting take long enough to show.


class Job:
    """One run of the command, over all its files."""

    def __init__(self, models: str, files: list[Path], given: Mapping[str, Any]) -> None:
        from sigmafree.cli.columns import Asked
        from sigmafree.cli.formulas import Equation

        name, *self.others = map(model_name, models.split(","))
        self.name, self.files, self.given = name, files, given
        if self.others and not given["every"]:
            raise ValueError("a list of models needs --all")
        for each in (name, *self.others):
            options.check_own_options(each, given)
        # A shape has no camera, so one that is given is that of a depth image.
        depths = "normals" in kind_of(name).takes and len(given["camera"] or ()) == 1
        self.depth_camera = options.camera_from(given["camera"][0]) if depths else None
        lists: dict[str, Any] = {
            option: names_in(given[option]) for option in ("columns", "normals", "features", "categories")
        }
        self.asked = Asked(
            **lists | {option: given[option] for option in ("response", "quality", "noise", "intercept")}
        )
        self.tables: dict[Path, Table] = {}
        self.equation = Equation(given) if "formula" in kind_of(name).takes else None
        self.own = {option: given[option] for option in ("intercept", "degree") if given[option] is not None}
        if "degree" in kind_of(name).takes - self.own.keys():
            raise ValueError(f"{name} needs --degree")

    def read(self, path: Path) -> "Table":
        from sigmafree.io import read_table

        hints = {option: self.given[option] for option in ("header", "decimal", "sheet")}
        return self.tables.pop(path, None) or read_table(path, camera=self.depth_camera, **hints)

    def paired(self) -> "Data | None":
        """The problem, if two files hold one of its arrays each."""
        from sigmafree.cli.columns import from_pair

        if len(self.files) != 2 or any(len(shape) == 1 for shape in kind_of(self.name).shapes):
            return None
        try:
            self.tables = {path: self.read(path) for path in self.files}
        except (OSError, ValueError):
            return None  # Reported in the file's own place.
        return from_pair(self.tables[self.files[0]], self.tables[self.files[1]], self.name, self.asked)

    def outputs(self, path: Path) -> dict[str, Path]:
        named = {option: str(self.given[option]) for option in OUTPUTS if self.given[option]}
        return {option: Path(text.replace("{name}", path.stem)) for option, text in named.items()}

    def check_outputs(self, sources: list[Path]) -> None:
        from sigmafree.io.atomic import check_outputs

        for option in OUTPUTS:
            if len(sources) > 1 and self.given[option] and "{name}" not in str(self.given[option]):
                raise ValueError(f"with several files, --{option} must contain {{name}}, for each file's own name")
        paths = [path for source in sources for path in self.outputs(source).values()]
        check_outputs(paths, self.files + options.files_read(self.given))
        if self.given["plot"]:
            from sigmafree.plot import check_format

            check_format(Path(self.given["plot"]))

    def save(self, table: "Table", data: "Data", fits: list[Any], outputs: dict[str, Path]) -> Iterator[str]:
        labels = options.labels_of(fits, table.length)
        for option, path in outputs.items():
            if option == "plot":
                from sigmafree.plot import save_plot

                save_plot(path, fits, *data.arrays, names=data.names if table.named else None)
            elif not any(fits):
                yield f"{path} was not written, as there is no model"
            elif option == "labels":
                table.write_labels(path, labels)
            else:
                table.write_rows(path, (labels > 0) == (option == "inliers"))

    def fit_file(self, path: Path, pair: "Data | None", cameras: list[Any], keywords: dict[str, Any]) -> int:
        from sigmafree.cli.columns import from_table
        from sigmafree.cli.report import as_json, summary

        every, outputs = self.given["every"], self.outputs(path)
        long = every or (path.is_file() and path.stat().st_size > LARGE_FILE)
        with working(f"Fitting {path}", shown=long and len(self.files) == 1):
            table = self.read(path)
            for option in outputs.keys() - {"plot"}:
                table.check_output(outputs[option], labelled=option == "labels")
            asked = self.equation.asked(table, self.asked) if self.equation else self.asked
            data = pair or from_table(table, self.name, asked)
            keywords = keywords | (self.equation.keywords(data) if self.equation else self.own)
            fits = options.solve(self.name, data.arrays + cameras, every, keywords | data.options, self.others)
            notes = [*data.notes, *self.save(table, data, fits, outputs)]
        if self.given["as_json"]:
            print(as_json(fits, every, self.given["rows"], file=str(path), columns=data.names, notes=notes))
        else:
            source = " and ".join(map(str, self.files)) if pair else table.source
            title = f"{', '.join([self.name, *self.others])} in {source}"
            print(summary(title, fits, every, data.names, notes, self.given["tabled"]))
        return FOUND if any(fits) else NOT_FOUND

    def run(self) -> int:
        """The worst exit code. A bad file loses no other."""
        pair, worst = self.paired(), FOUND
        sources = self.files[:1] if pair else self.files
        self.check_outputs(sources)
        cameras = [] if self.depth_camera else options.cameras_for(self.name, self.given["camera"])
        keywords = options.library_options(self.given)
        for path in tracked(sources, "Fitting"):
            try:
                worst = max(worst, self.fit_file(path, pair, cameras, keywords))
            except BrokenPipeError:  # Whoever read the output has had enough.
                raise
            except (OSError, ValueError) as error:
                worst = BAD_INPUT
                print(f"sigmafree: {describe(error)}", file=sys.stderr)
                if self.given["as_json"] and len(sources) > 1:
                    print(
                        json.dumps({"status": "INVALID", "reason": describe(error), "model": None, "file": str(path)})
                    )
        return worst


def _text(metavar: str, description: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=description)


def fit(
    model: Annotated[str, Argument(metavar="MODEL", help=", ".join(MODELS))],
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables or point clouds; - is standard input.")],
    columns: Annotated[str | None, _text("A,B,...", "Columns by name, or by number from 1.", "--columns", "-c")] = None,
    response: Annotated[str | None, _text("COLUMN", "The y of a regression. By default, the last column.")] = None,
    quality: Annotated[str | None, _text("COLUMN", "A column that is higher for likelier inliers.")] = None,
    noise: Annotated[
        str | None, _text("COLUMN", "A column in proportion to each row's noise, such as error bars.")
    ] = None,
    normals: Annotated[str | None, _text("A,B,C", "The columns of normals, for a surface.")] = None,
    features: Annotated[str | None, _text("A,B,...", "More columns, for a learned sampler.")] = None,
    categories: Annotated[str | None, _text("A,B,...", "For linear: columns of text or codes, as categories.")] = None,
    intercept: Annotated[bool | None, Option(help="For linear: without one, it passes through the origin.")] = None,
    degree: Annotated[int | None, _text("N", "Of a polynomial.")] = None,
    formula: Annotated[str | None, _text("TEXT", "Of a curve, such as 'y = a * exp(-t / tau)'.")] = None,
    start: Annotated[str | None, _text("A=1,B=2", "Rough values of a curve's parameters. By default, 1.")] = None,
    bounds: Annotated[str | None, _text("A=0:,B=1:9", "Their ranges.")] = None,
    camera: options.Cameras = None,
    estimate: options.Estimate = None,
    gravity: options.Gravity = None,
    every: options.All = False,
    max_models: options.MaxModels = None,
    connected: options.Connected = False,
    as_json: options.Json = False,
    tabled: Annotated[bool, Option("--summary", help="Print a table with 95% intervals, and tests.")] = False,
    rows: Annotated[
        bool, Option("--rows", help="Add each row's mask, residual, probability and noise to the JSON.")
    ] = False,
    inliers: Annotated[Path | None, _text("FILE", "Write the inliers, in the input's format.")] = None,
    outliers: Annotated[Path | None, _text("FILE", "Write the outliers.")] = None,
    labels: Annotated[Path | None, _text("FILE", "Write all rows with a label: 0 outlier, 1, 2 ... structure.")] = None,
    plot: options.Plot = None,
    header: Annotated[int | None, _text("LINE", "The line with the column names, or 0 for none.")] = None,
    decimal: Annotated[str | None, _text("MARK", "The decimal mark, if the numbers leave it open.")] = None,
    sheet: Annotated[str | None, _text("NAME", "The worksheet.")] = None,
    direction: Annotated[str | None, _text("X,Y,Z", "What a normal or an axis must be near.")] = None,
    max_angle: Annotated[float | None, _text("DEGREES", "How near to --direction.")] = None,
    radius: Annotated[str | None, _text("MIN,MAX", "The range of a radius.")] = None,
    solver: Annotated[str | None, _text("NAME", "For fundamental: 7-point or 8-point.")] = None,
    threshold: options.Threshold = None,
    score: options.ScoreName = None,
    sampler: options.SamplerName = None,
    policy: options.Policy = None,
    seed: options.Seed = 0,
    max_iterations: options.MaxIterations = None,
    confidence: options.Confidence = None,
    time_limit: options.TimeLimit = None,
    min_inliers: options.MinInliers = None,
    refine: options.Refine = Refinement.full,
    verdict: options.Verdict = True,
) -> None:
    """Fit a model to tables or point clouds.

    Each file is fitted on its own, unless two files hold the two sides of one set of matches. Formats: CSV, TSV, XYZ
    and other text, xlsx, npy, npz, PLY, PCD, LAS, LAZ and KITTI .bin; and depth images, with --camera.
    """
    raise Exit(Job(model, files, locals()).run())
