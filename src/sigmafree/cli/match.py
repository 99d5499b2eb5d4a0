"""`sigmafree match`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sigmafree.cli import FOUND, NOT_FOUND, options
from sigmafree.cli.models import Refinement, between_images, class_of, model_name
from sigmafree.cli.progress import working
from sigmafree.extras import require


def _check_outputs(name: str, given: dict[str, Any], first: Any) -> None:
    from sigmafree.io.atomic import check_outputs
    from sigmafree.io.images import check_image_format

    outputs = [given[option] for option in ("aligned", "matches", "plot") if given[option]]
    check_outputs(outputs, [given["first"], given["second"], *options.files_read(given)])
    if given["aligned"]:
        if class_of(name).cameras or not hasattr(class_of(name), "apply"):
            raise ValueError(f"--aligned needs a model that maps pixels to pixels, such as homography, not {name}")
        check_image_format(given["aligned"], first)
    if given["plot"]:
        from sigmafree.plot import check_format

        check_format(given["plot"])


def _save_matches(path: Path, x1: Any, x2: Any, quality: Any, fits: list[Any]) -> None:
    import numpy as np

    from sigmafree.io.atomic import replacing

    rows = np.c_[x1, x2, quality, options.labels_of(fits, len(x1))]
    with replacing(path) as stream:
        np.savetxt(stream, rows, ["%.4f"] * 5 + ["%d"], ",", header="x1,y1,x2,y2,quality,label", comments="")


def match(
    first: Annotated[Path, Argument(metavar="A", help="The first photograph.")],
    second: Annotated[Path, Argument(metavar="B", help="The second photograph.")],
    model: Annotated[
        str, Option("--model", "-m", metavar="MODEL", help="Any model of 2D matches, as for fit.")
    ] = "homography",
    camera: options.Cameras = None,
    every: options.All = False,
    as_json: options.Json = False,
    aligned: Annotated[Path | None, Option(metavar="FILE", help="Save A, warped into the frame of B.")] = None,
    matches: Annotated[Path | None, Option(metavar="FILE", help="Save the matches and their labels as CSV.")] = None,
    plot: options.Plot = None,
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
    """Match two photographs and fit the model from A to B."""
    given, name = dict(locals()), model_name(model, between_images())
    from sigmafree.cli.report import as_json as to_json
    from sigmafree.cli.report import summary
    from sigmafree.io.images import read_image, write_image
    from sigmafree.matching import match_images

    images = read_image(first), read_image(second)
    _check_outputs(name, given, images[0])
    cameras, keywords, notes = options.cameras_for(name, camera), options.library_options(given), []
    with working("Matching"):
        x1, x2, quality = match_images(*images)
        fits = options.solve(name, [x1, x2, *cameras], every, keywords | {"quality": quality})
        if aligned and any(fits):
            warp = require("cv2", "images").warpPerspective
            write_image(aligned, warp(images[0], fits[0].model.matrix, images[1].shape[1::-1]))
        elif aligned:
            notes.append(f"{aligned} was not written, as there is no model")
        if matches:
            _save_matches(matches, x1, x2, quality, fits)
        if plot:
            from sigmafree.plot import save_plot

            save_plot(plot, fits, x1, x2, images=images)
    if as_json:
        print(to_json(fits, every, False, files=[str(first), str(second)], n_matches=len(x1), notes=notes))
    else:
        print(summary(f"{name} from {first} to {second}", fits, every, [], notes))
    raise Exit(FOUND if any(fits) else NOT_FOUND)
