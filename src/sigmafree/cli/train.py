"""`sigmafree train`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from sigmafree.cli.models import MODELS, class_of, model_name
from sigmafree.extras import require

CURVE_LINES = 8
TEXT_SUFFIXES = ".csv", ".tsv", ".txt", ".xyz"
MODEL_HELP = "As for fit; or two-view, for fundamental, relative-pose and homography at once; or your own module:Class."
PROBLEMS_HELP = "A folder of unlabelled problems, one in each file. By default problems are generated."
TWO_VIEW = "two-view"


def _own_model(name: str) -> Any:
    module, _, attribute = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), attribute)
    except (AttributeError, ImportError, TypeError, ValueError) as cause:
        raise ValueError(f"the model {name} cannot be imported: {cause}") from cause


def _our_model(name: str) -> Any:
    import sigmafree as sf

    return (sf.Fundamental, sf.RelativePose, sf.Homography) if name == TWO_VIEW else class_of(name)


def _problems(folder: Path, name: str, output: Path) -> list[Any]:
    """Tables and clouds are read as `fit` reads them. NumPy files hold a call's own arrays, and are left to `train`."""
    from sigmafree.cli.columns import Asked, from_table
    from sigmafree.io import READERS, read_table
    from sigmafree.io.atomic import check_outputs
    from sigmafree.learned.sources import SUFFIXES, files_in

    def read(path: Path) -> dict[str, Any]:
        table = read_table(path)
        data = from_table(table, name, Asked(quality="quality" if table.find("quality") else None))
        return {str(number): array for number, array in enumerate(data.arrays)} | data.options

    paths = files_in(folder, (*READERS, *TEXT_SUFFIXES))
    check_outputs([output], paths)
    return [path if path.suffix.lower() in SUFFIXES else read(path) for path in paths]


def _print_curve(curve: list[dict[str, float]]) -> None:
    """The mean reward over equal stretches of the run."""
    stretch = -(-len(curve) // CURVE_LINES)
    print("   step  reward")
    for start in range(0, len(curve), stretch):
        points = curve[start : start + stretch]
        reward = sum(point["reward"] for point in points) / len(points)
        print(f"{points[-1]['step']:7}  {reward:6.3f}  {'#' * round(40 * reward)}")


def train(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The policy to write, an ONNX file.")],
    problems: Annotated[Path | None, typer.Option(help=PROBLEMS_HELP)] = None,
    steps: Annotated[int, typer.Option(help="Gradient steps.")] = 3000,
    seed: int = 0,
    threshold: Annotated[float | None, typer.Option(help="Reward the inlier ratio at this threshold.")] = None,
    bonus: Annotated[float, typer.Option(help="The reward for a new best.")] = 0.5,
    memory: Annotated[bool, typer.Option(help="Let the policy see its samples and their residuals.")] = True,
    hindsight: Annotated[bool, typer.Option(help="Also learn from the inliers of the library's own fit.")] = True,
    device: Annotated[str, typer.Option(help="PyTorch's device, such as cuda.")] = "cpu",
    save_every: Annotated[float, typer.Option(help="Seconds between checkpoints.")] = 30.0,
) -> None:
    """Train a sampler, with no labels. The same command resumes a run that was stopped."""
    name = model if ":" in model else model_name(model, [*MODELS, TWO_VIEW])
    kind = _own_model(name) if ":" in name else _our_model(name)
    training = require("sigmafree.learned.training", "train")
    given = (
        _problems(problems, name, output) if problems and name in MODELS and not class_of(name).cameras else problems
    )
    settings = {"steps": steps, "seed": seed, "threshold": threshold, "bonus": bonus, "memory": memory}
    curve = training.train(kind, output, given, hindsight=hindsight, device=device, save_every=save_every, **settings)
    if curve:
        _print_curve(curve)
    print(f"Saved {output} and {output}.curve.csv. Use it as sampler=sf.samplers.Learned({str(output)!r}).")
