"""The geometry of images and cameras."""

from typing import Any, Literal, Unpack

from numpy.typing import ArrayLike

from sigmafree.api.any_model import fit_by_name
from sigmafree.arguments import task_of
from sigmafree.checks import as_rows
from sigmafree.fitting.options import OPTION_NAMES, Keywords
from sigmafree.fitting.two_view import fit_simplest
from sigmafree.manual import with_options
from sigmafree.models.absolute_pose import AbsolutePose
from sigmafree.models.fundamental import Fundamental
from sigmafree.models.homography import Affine, Homography
from sigmafree.models.point import Point
from sigmafree.models.relative_pose import RelativePose
from sigmafree.models.rig_pose import RigPose
from sigmafree.models.rotation import Rotation
from sigmafree.models.viewing import seen_rows
from sigmafree.result import Fit

__all__ = [
    "AbsolutePose",
    "Affine",
    "Fundamental",
    "Homography",
    "Point",
    "RelativePose",
    "RigPose",
    "Rotation",
    "fit_absolute_pose",
    "fit_affine",
    "fit_fundamental",
    "fit_homography",
    "fit_point",
    "fit_relative_pose",
    "fit_rig_pose",
    "fit_rotation",
    "fit_two_view",
]


@with_options
def fit_affine(x1: ArrayLike, x2: ArrayLike, **options: Unpack[Keywords]) -> Fit[Affine]:
    """The `Affine` map from x1 to x2, each (N, 2).

    Examples
    --------
    >>> x1 = np.random.default_rng(0).uniform(0, 640, (50, 2))
    >>> sf.fit_affine(x1, x1 * [2, 3]).model.apply([[1, 1]]).round(6)
    array([[2., 3.]])
    """
    return fit_by_name("fit_affine", Affine, (x1, x2), options)


@with_options
def fit_homography(x1: ArrayLike, x2: ArrayLike, **options: Unpack[Keywords]) -> Fit[Homography]:
    """The `Homography` from x1 to x2, each (N, 2).

    Examples
    --------
    >>> x1 = np.random.default_rng(0).uniform(0, 640, (50, 2))
    >>> sf.fit_homography(x1, x1 + 5).model.apply([[1, 2]]).round(6)
    array([[6., 7.]])
    """
    return fit_by_name("fit_homography", Homography, (x1, x2), options)


@with_options
def fit_fundamental(
    x1: ArrayLike, x2: ArrayLike, *, solver: str = "7-point", **options: Unpack[Keywords]
) -> Fit[Fundamental]:
    """The `Fundamental` matrix with x2' F x1 = 0, from (N, 2) pixels. `solver` is "7-point" or "8-point".

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> sf.fit_fundamental(camera.project(X), camera.project(X + [2, 1, 2])).n_inliers
    50
    """
    return fit_by_name("fit_fundamental", Fundamental, (x1, x2), {**options, "solver": solver})


@with_options
def fit_relative_pose(
    x1: ArrayLike,
    x2: ArrayLike,
    camera1: Any,
    camera2: Any,
    *,
    estimate: Literal["focal", "shared_focal"] | None = None,
    gravity: ArrayLike | None = None,
    **options: Unpack[Keywords],
) -> Fit[RelativePose]:
    """The `RelativePose` X2 = R X1 + t, from (N, 2) pixels.

    A camera is a 3 x 3 K, a `Camera` or a COLMAP camera; or None, for (N, 3) rays. With `estimate`, the cameras are
    guesses, and each one's focal length is fitted, or one factor on both. `gravity` is the vertical in each camera.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> sf.fit_relative_pose(camera.project(X), camera.project(X + [2, 1, 2]), camera, camera).model.t.round(2)
    array([0.67, 0.33, 0.67])
    """
    keywords = {**options, "estimate": estimate, "gravity": gravity}
    return fit_by_name("fit_relative_pose", RelativePose, (x1, x2, camera1, camera2), keywords)


@with_options
def fit_absolute_pose(
    x: ArrayLike,
    X: ArrayLike,
    camera: Any,
    *,
    estimate: Literal["focal", "focal+distortion"] | None = None,
    gravity: ArrayLike | None = None,
    **options: Unpack[Keywords],
) -> Fit[AbsolutePose]:
    """The `AbsolutePose` x ~ K (R X + t), from (N, 2) pixels and their (N, 3) points.

    A camera is a 3 x 3 K, a `Camera` or a COLMAP camera; or None, for (N, 3) rays. With `estimate`, it is a guess, and
    its focal length is fitted, or that and one radial term. `gravity` is the map's z axis in the camera's frame, up or
    down; or a pair: the vertical in the camera's frame, and the same direction in the map.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> sf.fit_absolute_pose(camera.project(X + [2, 1, 2]), X, camera).model.t.round(6)
    array([2., 1., 2.])
    """
    keywords = {**options, "estimate": estimate, "gravity": gravity}
    return fit_by_name("fit_absolute_pose", AbsolutePose, (x, X, camera), keywords)


@with_options
def fit_rotation(
    x1: ArrayLike,
    x2: ArrayLike,
    camera1: Any,
    camera2: Any,
    *,
    estimate: Literal["shared_focal"] | None = None,
    **options: Unpack[Keywords],
) -> Fit[Rotation]:
    """The `Rotation` X2 = R X1 between two views from one place, as in a panorama, from (N, 2) pixels.

    A camera is a 3 x 3 K, a `Camera` or a COLMAP camera; or None, for (N, 3) rays. With `estimate`, the cameras are
    guesses, and one factor on both focal lengths is fitted.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> R = np.array([[0.96, 0, 0.28], [0, 1, 0], [-0.28, 0, 0.96]])
    >>> np.allclose(sf.fit_rotation(camera.project(X), camera.project(X @ R.T), camera, camera).model.R, R)
    True
    """
    return fit_by_name("fit_rotation", Rotation, (x1, x2, camera1, camera2), {**options, "estimate": estimate})


@with_options
def fit_rig_pose(
    x: ArrayLike,
    X: ArrayLike,
    camera_index: ArrayLike,
    cameras: Any,
    rig: Any,
    *,
    gravity: ArrayLike | None = None,
    **options: Unpack[Keywords],
) -> Fit[RigPose]:
    """The `RigPose` of cameras that are fixed together, from (N, 2) pixels, their (N, 3) points, and who saw each.

    `rig` lists each camera's pose (R, t), which takes a point from the rig's frame into that camera's. `cameras` is a
    list too, or one for all; or None, for (N, 3) rays. `gravity` is as for `fit_absolute_pose`, in the rig's frame.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> index, offsets = np.arange(50) % 2, np.array([[0, 0, 0], [-0.3, 0, 0]])
    >>> x = camera.project(X + [2, 1, 2] + offsets[index])
    >>> sf.fit_rig_pose(x, X, index, camera, [(np.eye(3), t) for t in offsets]).model.t.round(6)
    array([2., 1., 2.])
    """
    return fit_by_name("fit_rig_pose", RigPose, (x, X, camera_index, cameras, rig), {**options, "gravity": gravity})


@with_options
def fit_point(x: ArrayLike, poses: Any, cameras: Any, **options: Unpack[Keywords]) -> Fit[Point]:
    """The `Point` that N views show at the (N, 2) pixels x. It takes three views to tell a wrong match.

    `poses` lists each view's (R, t), with x ~ K (R X + t). `cameras` is a list too, or one for all; or None, for rays.

    Examples
    --------
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> shifts = np.random.default_rng(0).uniform(-1, 1, (8, 3))
    >>> sf.fit_point(camera.project(shifts + [1, 2, 9]), [(np.eye(3), t) for t in shifts], camera).model.point.round(6)
    array([1., 2., 9.])
    """
    return fit_by_name("fit_point", Point, (x, poses, cameras), options)


@with_options
def fit_two_view(
    x1: ArrayLike, x2: ArrayLike, camera1: Any = None, camera2: Any = None, **options: Unpack[Keywords]
) -> Fit[Rotation | Homography | RelativePose | Fundamental]:
    """The simplest of `Rotation`, `Homography`, `RelativePose` and `Fundamental` that explains (N, 2) matched pixels.

    `fit.candidates` has the fit of each kind that was tried, by its name, with its inliers at the winner's cut. The two
    poses need both cameras. With wide lenses or (N, 3) rays, they are the only kinds.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> fit = sf.fit_two_view(camera.project(X), camera.project(X + [2, 1, 2]), camera, camera)
    >>> type(fit.model).__name__, fit.candidates["Fundamental"].n_inliers
    ('RelativePose', 50)
    """
    kinds: list[Any] = [Homography, Fundamental]
    first, cameras = as_rows(x1, "x1", (2, 3)), (camera1, camera2)
    if camera1 is not None or camera2 is not None or first.shape[1] == 3:
        cameras = seen_rows(first, "x1", camera1, "camera1")[1], seen_rows(x2, "x2", camera2, "camera2")[1]
        narrow = all(camera and not camera.wide for camera in cameras)
        kinds = [Rotation, Homography, RelativePose, Fundamental] if narrow else [Rotation, RelativePose]
    if (initial := options.get("initial")) is not None and type(initial) not in kinds:
        raise ValueError(f"initial must be one of {', '.join(kind.__name__ for kind in kinds)}, not {initial!r}")
    if unknown := options.keys() - OPTION_NAMES:
        raise TypeError(f"fit_two_view() got an unexpected keyword argument {min(unknown)!r}")
    tasks = {}
    for kind in kinds:
        own = {**options, "initial": initial if type(initial) is kind else None}
        tasks[kind.__name__] = task_of("fit_two_view", kind, (first, x2, *cameras[: len(kind.cameras)]), own)
    result = fit_simplest(tasks)
    for each in (result, *result.candidates.values()):
        each.data = x1, x2
    return result
