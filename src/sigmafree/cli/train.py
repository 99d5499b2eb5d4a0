"""`sigmafree train`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from sigmafree.extras import require

CURVE_LINES = 8
MODEL_HELP = (
    "line, plane, fundamental, relative-pose ...; two-view for F, pose and H together; or your own module:Class."
)
PROBLEMS_HELP = "A folder of unlabelled problems, one .npz or .npy each. By default problems are generated."


def _model(name: str) -> Any:
    import sigmafree as sf
    from sigmafree.models.base import Model

    module, colon, attribute = name.partition(":")
    if colon:
        sys.path.append(str(Path.cwd()))
        try:
            return getattr(import_module(module), attribute)
        except (AttributeError, ImportError, TypeError) as cause:
            raise ValueError(f"the model {name} cannot be imported: {cause}") from cause
    if name == "two-view":
        return sf.Fundamental, sf.RelativePose, sf.Homography
    model = getattr(sf, name.replace("_", "-").title().replace("-", ""), None)
    if not (isinstance(model, type) and issubclass(model, Model) and hasattr(model, "parameters")):
        raise ValueError(f"{name} is not a model. Give {MODEL_HELP}")
    return model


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
    kind, training = _model(model), require("sigmafree.learned.training", "train")
    reward = {"threshold": threshold, "bonus": bonus, "memory": memory, "hindsight": hindsight}
    curve = training.train(
        kind, output, problems, steps=steps, seed=seed, device=device, save_every=save_every, **reward
    )
    if curve:
        _print_curve(curve)
    print(f"Saved {output} and {output}.curve.csv. Use it as sampler=sf.samplers.Learned({str(output)!r}).")
