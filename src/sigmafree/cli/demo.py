"""`sigmafree demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sigmafree.cli import NOT_FOUND
from sigmafree.cli.progress import working
from sigmafree.extras import require

# The demo passes if the true correspondences lie within a pixel, and so many of the true matches are kept.
MAX_ERROR, MIN_RECALL = 1.0, 0.9


def _check(fit: Any, x1: Any, x2: Any, disparity: Any) -> bool:
    """Print how the fit compares with the measured disparity, of which it saw nothing."""
    import numpy as np

    y, x = np.nonzero(np.isfinite(disparity))
    error = fit.model.residuals(np.c_[x, y], np.c_[x - disparity[y, x], y]).mean()
    column, row = np.rint(x1).astype(int).T
    correct = np.hypot(x1[:, 0] - disparity[row, column] - x2[:, 0], x1[:, 1] - x2[:, 1]) < MAX_ERROR
    recall = fit.inliers[correct].mean()
    print("Against the ground-truth disparity:")
    print(f"  {len(x):,} true correspondences lie {error:.2f} px from the model on average")
    print(f"  {recall:.1%} of the {correct.sum():,} correct matches are inliers")
    return bool(error < MAX_ERROR and recall > MIN_RECALL)


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture to save.")] = Path("sigmafree-demo.png"),
) -> None:
    """Match a real stereo pair, fit it and save a picture."""
    data, *_ = (require(module, "demo") for module in ("skimage.data", "cv2", "matplotlib"))
    from sigmafree.api import fit_fundamental
    from sigmafree.io.atomic import check_outputs
    from sigmafree.matching import match_images
    from sigmafree.plot import check_format, save_plot

    check_outputs([output], [])
    check_format(output)
    left, right, disparity = data.stereo_motorcycle()
    x1, x2, quality = match_images(left, right)
    print(f"Matched {len(x1):,} features of the Middlebury motorcycle pair.")
    with working("Fitting (a first run compiles for about 20 s)"):
        fit = fit_fundamental(x1, x2, quality=quality)
    if not fit:
        print(f"{fit.status}: {fit.reason}")
        raise typer.Exit(NOT_FOUND)
    print("Fitted a fundamental matrix with no threshold:")
    print(f"  noise    sigma {fit.sigma:.2f} px, so the cut is {fit.threshold:.2f} px")
    print(f"  inliers  {fit.n_inliers:,} of {len(x1):,}")
    passed = _check(fit, x1, x2, disparity)
    save_plot(output, fit, x1, x2, images=(left, right))
    print(f"The check {'passed' if passed else 'FAILED'}. Saved {output}")
    if not passed:
        raise typer.Exit(NOT_FOUND)
