"""The names that `import sigmafree` gives."""

from sigmafree import api, metrics, priors, samplers, scores
from sigmafree.api import *  # noqa: F403
from sigmafree.batch import fit_batch
from sigmafree.budget import required_iterations
from sigmafree.calibration import calibrate
from sigmafree.camera import Camera
from sigmafree.fitting.options import ransac_1981
from sigmafree.io.depth import depth_to_points
from sigmafree.matching import match_images
from sigmafree.models.extent import Extent
from sigmafree.result import Fit, Status

OK, NO_MODEL, DEGENERATE, INVALID = Status

__all__ = [
    "DEGENERATE",
    "INVALID",
    "NO_MODEL",
    "OK",
    "Camera",
    "Extent",
    "Fit",
    "Status",
    "calibrate",
    "depth_to_points",
    "fit_batch",
    "match_images",
    "metrics",
    "priors",
    "ransac_1981",
    "required_iterations",
    "samplers",
    "scores",
]
__all__ += api.__all__
