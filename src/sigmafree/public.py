"""The names that `import sigmafree` gives."""

from sigmafree import metrics, samplers, scores
from sigmafree.api import (
    fit,
    fit_absolute_pose,
    fit_affine,
    fit_circle,
    fit_cylinder,
    fit_fundamental,
    fit_homography,
    fit_line,
    fit_linear,
    fit_plane,
    fit_relative_pose,
    fit_rigid,
    fit_similarity,
    fit_sphere,
)
from sigmafree.batch import fit_batch
from sigmafree.budget import required_iterations
from sigmafree.calibration import calibrate
from sigmafree.camera import Camera
from sigmafree.fitting.options import ransac_1981
from sigmafree.matching import match_images
from sigmafree.models.absolute_pose import AbsolutePose
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.fundamental import Fundamental
from sigmafree.models.homography import Affine, Homography
from sigmafree.models.line import Line
from sigmafree.models.linear import Linear
from sigmafree.models.plane import Plane
from sigmafree.models.relative_pose import RelativePose
from sigmafree.models.rotation import Rotation
from sigmafree.models.similarity import Rigid, Similarity
from sigmafree.models.sphere import Circle, Sphere
from sigmafree.result import Fit, Status
from sigmafree.several import find_all

OK, NO_MODEL, DEGENERATE, INVALID = Status

__all__ = [
    "DEGENERATE",
    "INVALID",
    "NO_MODEL",
    "OK",
    "AbsolutePose",
    "Affine",
    "Camera",
    "Circle",
    "Cylinder",
    "Fit",
    "Fundamental",
    "Homography",
    "Line",
    "Linear",
    "Plane",
    "RelativePose",
    "Rigid",
    "Rotation",
    "Similarity",
    "Sphere",
    "Status",
    "calibrate",
    "find_all",
    "fit",
    "fit_absolute_pose",
    "fit_affine",
    "fit_batch",
    "fit_circle",
    "fit_cylinder",
    "fit_fundamental",
    "fit_homography",
    "fit_line",
    "fit_linear",
    "fit_plane",
    "fit_relative_pose",
    "fit_rigid",
    "fit_similarity",
    "fit_sphere",
    "match_images",
    "metrics",
    "ransac_1981",
    "required_iterations",
    "samplers",
    "scores",
]
