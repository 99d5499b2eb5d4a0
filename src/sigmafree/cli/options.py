"""The options that `fit` and `match` share, and the library's keywords that they stand for."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sigmafree.cli.models import MODELS, Refinement, class_of, kind_of

SCORES = {"ransac": "Ransac", "msac": "Msac", "gau": "Gau", "magsac": "Magsac"}
SAMPLERS = {"guided": "Guided", "uniform": "Uniform", "prosac": "Prosac", "learned": "Learned"}
AS_GIVEN = "seed", "max_iterations", "confidence", "time_limit", "min_inliers", "max_angle", "verdict", "solver"
ONLY_FOR = "response normals solver categories intercept degree formula start bounds estimate gravity"

All = Annotated[bool, Option("--all", help="Find every structure, not only the best.")]
MaxModels = Annotated[int | None, Option(metavar="N", min=1, help="With --all, the most structures to list.")]
Connected = Annotated[bool, Option("--connected", help="With --all, list the separate pieces of each.")]
Json = Annotated[bool, Option("--json", help="Print the result as one line of JSON.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Save a picture of the fit (png, jpg, pdf or svg).")]
Cameras = Annotated[
    list[str] | None,
    Option("--camera", metavar="K", help="FX,FY,CX,CY, or a file with K or a JSON camera. Twice for two that differ."),
]
Estimate = Annotated[
    str | None,
    Option(metavar="WHAT", help="Take --camera as a guess, and fit focal, shared_focal or focal+distortion."),
]
Gravity = Annotated[
    list[str] | None, Option(metavar="X,Y,Z", help="The vertical in the camera's frame. Twice for two views, or a map.")
]
Threshold = Annotated[float | None, Option(metavar="DISTANCE", help="Your own tolerance. None is needed.")]
ScoreName = Annotated[
    str | None,
    Option(metavar="NAME", help="scale-free; ransac, msac, gau or magsac, with --threshold; or a calibration's .json."),
]
SamplerName = Annotated[str | None, Option(metavar="NAME", help="guided (the default), uniform, prosac or learned.")]
Policy = Annotated[Path | None, Option(metavar="PATH", help="A trained policy for the learned sampler.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
MaxIterations = Annotated[int | None, Option(metavar="N", help="The most minimal samples to draw.")]
Confidence = Annotated[float | None, Option(metavar="P", help="Stop at this chance of having drawn a clean sample.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="The most time to search.")]
MinInliers = Annotated[int | None, Option(metavar="N", help="The least support to accept.")]
Refine = Annotated[Refinement, Option(help="How far to refine the best sample's model.")]
Verdict = Annotated[bool, Option(help="Judge whether the best model beats chance and is determined.")]


def names_in(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def numbers_in(text: str, option: str) -> list[float]:
    try:
        return [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between them, not {text!r}") from None


def camera_from(text: str) -> Any:
    from sigmafree.camera import as_camera
    from sigmafree.io import read_table
    from sigmafree.io.table import blaming

    path = Path(text)
    if path.suffix.lower() == ".json":
        data = path.read_bytes()
        with blaming(text):
            return as_camera(json.loads(data), "the camera")
    if "," not in text or path.exists():
        table = read_table(path)
        return as_camera(table.numbers(table.numeric), text)
    if len(values := numbers_in(text, "--camera")) not in (3, 4):
        raise ValueError(f"--camera takes FX,FY,CX,CY or F,CX,CY or a file, not {text!r}")
    return as_camera([[values[0], 0, values[-2]], [0, values[-3], values[-1]], [0, 0, 1]], "--camera")


def cameras_for(name: str, given: list[str] | None) -> list[Any]:
    needed, given = len(class_of(name).cameras), given or []
    if needed and not given:
        raise ValueError(f"{name} needs --camera: FX,FY,CX,CY, or a file with the matrix K")
    if len(given) > needed:
        raise ValueError(f"{name} takes {('no', 'one', 'at most two')[needed]} --camera")
    return ([camera_from(text) for text in given] * 2)[:needed]


def check_own_options(name: str, given: Mapping[str, Any]) -> None:
    """Refuse an option that the model has no use for."""
    for option in ONLY_FOR.split():
        if given.get(option) not in (None, []) and option not in (kind_of(name).takes if name in MODELS else ()):
            owners = ", ".join(each for each in MODELS if option in kind_of(each).takes)
            raise ValueError(f"--{option} is for {owners}, not for {name}")


def files_read(given: Mapping[str, Any]) -> list[Path]:
    """What the options name as inputs, which no output may replace."""
    return [Path(name) for name in (*(given["camera"] or ()), given["score"], given["policy"]) if name]


def _score(name: str | None, threshold: float | None) -> dict[str, Any]:
    from sigmafree import scores

    if name is None:
        return {"threshold": threshold}
    if name.lower() in SCORES:
        if threshold is None:
            raise ValueError(f"--score {name} needs --threshold")
        return {"score": getattr(scores, SCORES[name.lower()])(threshold)}
    if name != "scale-free" and not name.lower().endswith(".json"):
        raise ValueError(f"--score must be scale-free, {', '.join(SCORES)} or a .json file, not {name!r}")
    if threshold is not None:
        raise ValueError(f"--score {name} takes no --threshold")
    if name == "scale-free":
        return {}
    from sigmafree.calibration import load

    return {"score": load(name)}


def _sampler(name: str | None, policy: Path | None) -> Any:
    from sigmafree import samplers

    name = (name or ("learned" if policy else "guided")).lower()
    if name not in SAMPLERS:
        raise ValueError(f"--sampler must be one of {', '.join(SAMPLERS)}, not {name!r}")
    if policy and name != "learned":
        raise ValueError(f"--policy is for the learned sampler, not for {name}")
    return getattr(samplers, SAMPLERS[name])(*[policy] if policy else [])


def library_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """From a command's parameters, by name."""
    options = {name: given[name] for name in AS_GIVEN if given.get(name) is not None}
    options |= {name: numbers_in(given[name], f"--{name}") for name in ("direction", "radius") if given.get(name)}
    if several := {name: given[name] for name in ("max_models", "connected") if given.get(name) not in (None, False)}:
        if not given["every"]:
            raise ValueError(f"--{min(several).replace('_', '-')} needs --all")
        options |= several
    if given.get("estimate"):
        options["estimate"] = given["estimate"].lower().replace("-", "_")
    if verticals := [numbers_in(text, "--gravity") for text in given.get("gravity") or ()]:
        options["gravity"] = verticals if verticals[1:] else verticals[0]
    options |= {"sampler": _sampler(given["sampler"], given["policy"]), "refine": str(given["refine"])}
    return options | _score(given["score"], given["threshold"])


def solve(
    name: str, arrays: list[Any], every: bool, options: Mapping[str, Any], others: Sequence[str] = ()
) -> list[Any]:
    """The fits: one whatever its verdict, or with `every` all the structures, which may be none."""
    import sigmafree

    model = class_of(name)
    learnt_for = getattr(options.get("score"), "model", None)
    if learnt_for and learnt_for != model.__name__:  # Its distances may be in other units.
        raise ValueError(f"--score was calibrated for a {learnt_for}, not for a {model.__name__}")
    if every:
        return sigmafree.find_all([model, *map(class_of, others)] if others else model, *arrays, **options)
    return [sigmafree.fit(model, *arrays, **options)]


def labels_of(fits: list[Any], rows: int) -> Any:
    """0 for an outlier, else the number of the first structure that has the row."""
    import numpy as np

    labels = np.zeros(rows, np.int32)
    for number, fit in enumerate(fits, 1):
        labels[fit.inliers & (labels == 0)] = number
    return labels
