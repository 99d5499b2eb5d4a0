"""The public fitting calls. Each returns a `Fit`, which is true only if its status is OK."""

from typing import Any, TypeVar, Unpack

from numpy.typing import ArrayLike

from sigmafree.arguments import task_of
from sigmafree.checks import as_count
from sigmafree.fitting.options import Keywords
from sigmafree.fitting.pipeline import fit_one
from sigmafree.fitting.several import MAX_STRUCTURES, find_structures
from sigmafree.manual import with_options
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
from sigmafree.result import Fit

M = TypeVar("M")

__all__ = [
    "AbsolutePose",
    "Affine",
    "Circle",
    "Cylinder",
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
    "find_all",
    "fit",
    "fit_absolute_pose",
    "fit_affine",
    "fit_circle",
    "fit_cylinder",
    "fit_fundamental",
    "fit_homography",
    "fit_line",
    "fit_linear",
    "fit_plane",
    "fit_relative_pose",
    "fit_rigid",
    "fit_rotation",
    "fit_similarity",
    "fit_sphere",
]


def _fit(call: str, model: type[M], arrays: tuple[Any, ...], keywords: Any) -> Fit[M]:
    result = fit_one(task_of(call, model, arrays, keywords))
    result.data = arrays
    return result


@with_options
def fit(model: type[M], *arrays: Any, **options: Any) -> Fit[M]:
    """Fit a model class, ours or your own, to the arrays and cameras that its own `fit_` call takes.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> a[:30, 2] = 4
    >>> sf.fit(sf.Plane, a).n_inliers
    30
    """
    return _fit("fit", model, arrays, options)


@with_options
def find_all(model: type[M], *arrays: Any, max_models: int = MAX_STRUCTURES, **options: Any) -> list[Fit[M]]:
    """Every structure that is better than chance, up to `max_models`, each with its own noise, the largest first.

    It takes what `fit` takes; budgets apply to each structure. No row is an inlier of two.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> a[:30, 2], a[30:, 0] = 4, 1
    >>> [fit.n_inliers for fit in sf.find_all(sf.Plane, a)]
    [30, 20]
    """
    max_models = as_count(max_models, "max_models")
    fits = find_structures(task_of("find_all", model, arrays, options), max_models)
    for found in fits:
        found.data = arrays
    return fits


@with_options
def fit_line(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Line]:
    """A `Line` through (N, 2) or (N, 3) points, by orthogonal distance.

    Examples
    --------
    >>> sf.fit_line([[0, 0], [1, 1], [2, 2], [3, 9], [4, 4], [5, 5], [6, 6]]).n_inliers
    6
    """
    return _fit("fit_line", Line, (points,), options)


@with_options
def fit_plane(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Plane]:
    """A `Plane` through (N, 3) points.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> a[:30, 2] = 4
    >>> round(sf.fit_plane(a).model.offset, 6)
    -4.0
    """
    return _fit("fit_plane", Plane, (points,), options)


@with_options
def fit_circle(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Circle]:
    """A `Circle` through (N, 2) or (N, 3) points, by geometric distance.

    Examples
    --------
    >>> angle = np.linspace(0, 6, 50)
    >>> round(sf.fit_circle(3 * np.c_[np.cos(angle), np.sin(angle)]).model.radius, 6)
    3.0
    """
    return _fit("fit_circle", Circle, (points,), options)


@with_options
def fit_sphere(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Sphere]:
    """A `Sphere` through (N, 3) points, by geometric distance.

    Examples
    --------
    >>> a = np.random.default_rng(0).normal(size=(50, 3))
    >>> round(sf.fit_sphere(3 * a / np.linalg.norm(a, axis=1, keepdims=True)).model.radius, 6)
    3.0
    """
    return _fit("fit_sphere", Sphere, (points,), options)


@with_options
def fit_cylinder(points: ArrayLike, normals: ArrayLike | None = None, **options: Unpack[Keywords]) -> Fit[Cylinder]:
    """A `Cylinder` through (N, 3) points. With `normals`, a sample has two points in place of five.

    Examples
    --------
    >>> angle = np.linspace(0, 6, 50)
    >>> points = np.c_[np.cos(angle), np.sin(angle), np.random.default_rng(0).uniform(0, 5, 50)]
    >>> round(sf.fit_cylinder(points, radius=(0.5, 2)).model.radius, 6)
    1.0
    """
    return _fit("fit_cylinder", Cylinder, (points,) if normals is None else (points, normals), options)


@with_options
def fit_linear(X: ArrayLike, y: ArrayLike, **options: Unpack[Keywords]) -> Fit[Linear]:
    """A `Linear` regression of y, (N,), on X, (N, features), with an intercept.

    Examples
    --------
    >>> sf.fit_linear([1, 2, 3, 4, 5, 6, 7], [2.1, 3.9, 6.0, 8.1, 50, 11.9, 14.0]).model.coef.round(1)
    array([2.])
    """
    return _fit("fit_linear", Linear, (X, y), options)


@with_options
def fit_rigid(a: ArrayLike, b: ArrayLike, **options: Unpack[Keywords]) -> Fit[Rigid]:
    """The `Rigid` motion b = R a + t between matched 2D or 3D points.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> sf.fit_rigid(a, a + [1, 2, 3]).model.t.round(6)
    array([1., 2., 3.])
    """
    return _fit("fit_rigid", Rigid, (a, b), options)


@with_options
def fit_similarity(a: ArrayLike, b: ArrayLike, **options: Unpack[Keywords]) -> Fit[Similarity]:
    """The `Similarity` b = scale R a + t between matched 2D or 3D points.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> round(sf.fit_similarity(a, 2 * a).model.scale, 6)
    2.0
    """
    return _fit("fit_similarity", Similarity, (a, b), options)


@with_options
def fit_affine(x1: ArrayLike, x2: ArrayLike, **options: Unpack[Keywords]) -> Fit[Affine]:
    """The `Affine` map from x1 to x2, each (N, 2).

    Examples
    --------
    >>> x1 = np.random.default_rng(0).uniform(0, 640, (50, 2))
    >>> sf.fit_affine(x1, x1 * [2, 3]).model.apply([[1, 1]]).round(6)
    array([[2., 3.]])
    """
    return _fit("fit_affine", Affine, (x1, x2), options)


@with_options
def fit_homography(x1: ArrayLike, x2: ArrayLike, **options: Unpack[Keywords]) -> Fit[Homography]:
    """The `Homography` from x1 to x2, each (N, 2).

    Examples
    --------
    >>> x1 = np.random.default_rng(0).uniform(0, 640, (50, 2))
    >>> sf.fit_homography(x1, x1 + 5).model.apply([[1, 2]]).round(6)
    array([[6., 7.]])
    """
    return _fit("fit_homography", Homography, (x1, x2), options)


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
    return _fit("fit_fundamental", Fundamental, (x1, x2), {**options, "solver": solver})


@with_options
def fit_relative_pose(
    x1: ArrayLike, x2: ArrayLike, camera1: Any, camera2: Any, **options: Unpack[Keywords]
) -> Fit[RelativePose]:
    """The `RelativePose` X2 = R X1 + t, from (N, 2) pixels. A camera is a 3 x 3 K, a `Camera` or a COLMAP camera.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> sf.fit_relative_pose(camera.project(X), camera.project(X + [2, 1, 2]), camera, camera).model.t.round(2)
    array([0.67, 0.33, 0.67])
    """
    return _fit("fit_relative_pose", RelativePose, (x1, x2, camera1, camera2), options)


@with_options
def fit_absolute_pose(x: ArrayLike, X: ArrayLike, camera: Any, **options: Unpack[Keywords]) -> Fit[AbsolutePose]:
    """The `AbsolutePose` x ~ K (R X + t), from (N, 2) pixels and their (N, 3) points.

    A camera is a 3 x 3 K, a `Camera` or a COLMAP camera.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> sf.fit_absolute_pose(camera.project(X + [2, 1, 2]), X, camera).model.t.round(6)
    array([2., 1., 2.])
    """
    return _fit("fit_absolute_pose", AbsolutePose, (x, X, camera), options)


@with_options
def fit_rotation(
    x1: ArrayLike, x2: ArrayLike, camera1: Any, camera2: Any, **options: Unpack[Keywords]
) -> Fit[Rotation]:
    """The `Rotation` X2 = R X1 between two views from one place, as in a panorama, from (N, 2) pixels.

    A camera is a 3 x 3 K, a `Camera` or a COLMAP camera.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform([-2, -2, 5], [2, 2, 9], (50, 3))
    >>> camera = sf.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
    >>> R = np.array([[0.96, 0, 0.28], [0, 1, 0], [-0.28, 0, 0.96]])
    >>> np.allclose(sf.fit_rotation(camera.project(X), camera.project(X @ R.T), camera, camera).model.R, R)
    True
    """
    return _fit("fit_rotation", Rotation, (x1, x2, camera1, camera2), options)
