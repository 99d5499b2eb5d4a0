"""`sigmafree match`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sigmafree.cli import FOUND, NOT_FOUND, options
from sigmafree.cli.models import Refinement, between_images, class_of, model_name
from sigmafree.cli.progress import working
from sigmafree.extras import require

AUTO = "auto"
# EXIF is set aside if an estimate differs by the first factor, and its residuals are smaller by the second.
STALE, WORSE = 1.25, 1.1


def _check_outputs(name: str, given: dict[str, Any], first: Any) -> None:
    from sigmafree.io.atomic import check_outputs
    from sigmafree.io.images import check_image_format

    outputs = [given[option] for option in ("aligned", "matches", "plot") if given[option]]
    check_outputs(outputs, [given["first"], given["second"], *options.files_read(given)])
    if given["aligned"]:
        if name not in (AUTO, "rotation") and (class_of(name).cameras or not hasattr(class_of(name), "apply")):
            raise ValueError(f"--aligned needs a model that maps pixels to pixels, such as homography, not {name}")
        check_image_format(given["aligned"], first)
    if given["plot"]:
        from sigmafree.plot import check_format

        check_format(given["plot"])


def _contradicted(name: str, cameras: list[Any], guesses: list[Any], matches: tuple[Any, ...]) -> bool:
    """Whether the matches call for other focal lengths. A program that resizes a photograph may leave stale tags."""
    import numpy as np

    from sigmafree.api.views import fit_relative_pose, fit_rotation

    x1, x2, quality = matches
    call: Any = fit_rotation if name == "rotation" else fit_relative_pose
    alike = name == "rotation" or cameras[0].focal == cameras[1].focal
    if name == "rotation":  # It has one factor for both, so their ratio must stay.
        guesses = [camera.zoomed(guesses[0].focal / cameras[0].focal) for camera in cameras]
    free = call(x1, x2, *guesses, quality=quality, estimate="shared_focal" if alike else "focal")
    if free.standard_errors is None:
        return False
    ratios = free.model.camera1.focal / cameras[0].focal, free.model.camera2.focal / cameras[1].focal
    if max(abs(np.log(ratios))) < np.log(STALE):
        return False
    fixed = call(x1, x2, *cameras, quality=quality)
    return bool(np.median(fixed.residuals[free.inliers]) > WORSE * np.median(free.residuals[free.inliers]))


def _cameras(
    name: str, given: dict[str, Any], images: tuple[Any, ...], matches: tuple[Any, ...]
) -> tuple[list[Any], str | None, list[str]]:
    """From EXIF or guessed; what to estimate of them; and notes on where they come from."""
    from sigmafree.camera import Camera
    from sigmafree.io.images import exif_focal

    guesses, estimate = [Camera.guess(*image.shape[1::-1]) for image in images], given["estimate"]
    focals = [exif_focal(given[side]) for side in ("first", "second")]
    zooms = [focal / guess.focal for focal, guess in zip(focals, guesses, strict=True) if focal]
    cameras = [guesses[k].zoomed(zooms[-k] if zooms else 1.0) for k in (0, 1)]  # One that is known suggests the other.
    source = "no focal lengths in EXIF"
    if len(zooms) == 1:
        source = f"only {'A' if focals[0] else 'B'} has a focal length in EXIF ({focals[0] or focals[1]:.0f} pixels)"
    elif zooms:
        source = f"focal lengths from EXIF: {focals[0]:.0f} and {focals[1]:.0f} pixels"
        if estimate or not _contradicted(name, cameras, guesses, matches):
            return cameras, estimate, [source + ", as guesses" * bool(estimate)]
        cameras, source = guesses, f"the matches contradict the {source}"
    if name == AUTO:
        return [], None, [f"{source}, so the choice is between a homography and a fundamental matrix"]
    # Images of one size most likely come from one camera.
    alike = guesses[0].focal == guesses[1].focal
    estimate = estimate or ("shared_focal" if alike or name == "rotation" else "focal")
    how = ": one for both" + ", in proportion to the images' sizes" * (not alike) if estimate == "shared_focal" else ""
    return cameras, estimate, [f"{source}, so they are estimated{how}"]


def _solve(name: str, arrays: list[Any], every: bool, keywords: dict[str, Any]) -> list[Any]:
    from sigmafree.api.views import fit_two_view

    return [fit_two_view(*arrays, **keywords)] if name == AUTO else options.solve(name, arrays, every, keywords)


def _save_aligned(path: Path, model: Any, images: tuple[Any, ...]) -> bool:
    """Unless the model maps no pixel to a pixel."""
    import numpy as np

    from sigmafree.io.images import write_image

    cv2, (height, width) = require("cv2", "images"), images[1].shape[:2]
    if hasattr(model, "transfer"):
        sources = model.inverse().transfer(np.indices((height, width))[::-1].reshape(2, -1).T)
        sources = np.nan_to_num(sources, nan=-1.0).clip(-1, 2**15).astype(np.float32).reshape(height, width, 2)
        write_image(path, cv2.remap(images[0], sources, None, cv2.INTER_LINEAR))
    elif not model.cameras and hasattr(model, "apply"):
        write_image(path, cv2.warpPerspective(images[0], model.matrix, (width, height)))
    else:
        return False
    return True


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
        str, Option("--model", "-m", metavar="MODEL", help="Any model of 2D matches, or auto for the simplest.")
    ] = "homography",
    camera: options.Cameras = None,
    estimate: options.Estimate = None,
    gravity: options.Gravity = None,
    every: options.All = False,
    max_models: options.MaxModels = None,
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
    """Match two photographs and fit the model from A to B.

    A model that needs cameras takes them from --camera, or else from EXIF, or else estimates the focal lengths.
    """
    given, name = dict(locals()), model_name(model, [*between_images(), AUTO])
    if every and name == AUTO:
        raise ValueError("--all needs one kind of model, not auto")
    options.check_own_options(name, given)
    from sigmafree.cli.report import as_json as to_json
    from sigmafree.cli.report import summary
    from sigmafree.io.images import read_image
    from sigmafree.matching import match_images

    images = read_image(first), read_image(second)
    _check_outputs(name, given, images[0])
    keywords, notes = options.library_options(given), list[str]()
    unknown = not camera and (name == AUTO or class_of(name).cameras)
    cameras = [] if unknown else options.cameras_for("relative-pose" if name == AUTO else name, camera)
    with working("Matching"):
        x1, x2, quality = match_images(*images)
        if unknown:
            cameras, estimate, notes = _cameras(name, given | keywords, images, (x1, x2, quality))
            keywords |= {"estimate": estimate} if estimate else {}
        fits = _solve(name, [x1, x2, *cameras], every, keywords | {"quality": quality})
        if aligned and not any(fits):
            notes.append(f"{aligned} was not written, as there is no model")
        elif aligned and not _save_aligned(aligned, fits[0].model, images):
            notes.append(f"{aligned} was not written, as the scene has depth")
        if matches:
            _save_matches(matches, x1, x2, quality, fits)
        if plot:
            from sigmafree.plot import save_plot

            save_plot(plot, fits, x1, x2, images=images)
    if as_json:
        print(to_json(fits, every, False, files=[str(first), str(second)], n_matches=len(x1), notes=notes))
    else:
        if name == AUTO:
            name = type(fits[0].model).__name__ if fits[0].model else "no model"
            notes.append("inliers by kind: " + ", ".join(f"{k} {v.n_inliers:,}" for k, v in fits[0].candidates.items()))
        print(summary(f"{name} from {first} to {second}", fits, every, [], notes))
    raise Exit(FOUND if any(fits) else NOT_FOUND)
