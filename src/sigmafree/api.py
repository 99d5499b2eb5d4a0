"""The public fitting calls. docs/reference.md lists the options that they all take."""

from typing import Any

from numpy.typing import ArrayLike

from sigmafree.custom.protocol import custom_problem
from sigmafree.fitting.options import OPTION_NAMES, Options
from sigmafree.fitting.pipeline import fit_problem
from sigmafree.models.absolute_pose import AbsolutePose
from sigmafree.models.base import Model
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.fundamental import Fundamental
from sigmafree.models.homography import Affine, Homography
from sigmafree.models.line import Line
from sigmafree.models.linear import Linear
from sigmafree.models.plane import Plane
from sigmafree.models.problem import Problem
from sigmafree.models.relative_pose import RelativePose
from sigmafree.models.similarity import Rigid, Similarity
from sigmafree.models.sphere import Circle, Sphere
from sigmafree.result import Fit


def pose_problem(model: Any, arrays: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Problem, Options]:
    """Check a call's arguments. Keywords that are not options belong to the model, which refuses any it lacks."""
    own = {name: keywords.pop(name) for name in keywords.keys() - OPTION_NAMES}
    if isinstance(model, type) and issubclass(model, Model):
        return model.problem(*arrays, **own), Options(**keywords)
    return custom_problem(model, *arrays, **own), Options(**keywords)


def fit(model: Any, *arrays: Any, **options: Any) -> Fit:
    """Fit a model class, ours or your own, to the arrays (and cameras) that its own `fit_` call takes."""
    result = fit_problem(*pose_problem(model, arrays, options))
    result.data = arrays
    return result


def fit_line(points: ArrayLike, **options: Any) -> Fit:
    """A `Line` through (N, 2) or (N, 3) points, by orthogonal distance."""
    return fit(Line, points, **options)


def fit_plane(points: ArrayLike, **options: Any) -> Fit:
    """A `Plane` through (N, 3) points."""
    return fit(Plane, points, **options)


def fit_circle(points: ArrayLike, **options: Any) -> Fit:
    """A `Circle` through (N, 2) points, by geometric distance."""
    return fit(Circle, points, **options)


def fit_sphere(points: ArrayLike, **options: Any) -> Fit:
    """A `Sphere` through (N, 3) points, by geometric distance."""
    return fit(Sphere, points, **options)


def fit_cylinder(points: ArrayLike, normals: ArrayLike | None = None, **options: Any) -> Fit:
    """A `Cylinder` through (N, 3) points. With `normals`, a sample has two points in place of five."""
    return fit(Cylinder, points, *() if normals is None else (normals,), **options)


def fit_linear(X: ArrayLike, y: ArrayLike, **options: Any) -> Fit:
    """A `Linear` regression of y, (N,), on X, (N, features), with an intercept."""
    return fit(Linear, X, y, **options)


def fit_rigid(a: ArrayLike, b: ArrayLike, **options: Any) -> Fit:
    """The `Rigid` motion b = R a + t between matched 2D or 3D points."""
    return fit(Rigid, a, b, **options)


def fit_similarity(a: ArrayLike, b: ArrayLike, **options: Any) -> Fit:
    """The `Similarity` b = scale R a + t between matched 2D or 3D points."""
    return fit(Similarity, a, b, **options)


def fit_affine(x1: ArrayLike, x2: ArrayLike, **options: Any) -> Fit:
    """The `Affine` map from x1 to x2, each (N, 2)."""
    return fit(Affine, x1, x2, **options)


def fit_homography(x1: ArrayLike, x2: ArrayLike, **options: Any) -> Fit:
    """The `Homography` from x1 to x2, each (N, 2)."""
    return fit(Homography, x1, x2, **options)


def fit_fundamental(x1: ArrayLike, x2: ArrayLike, *, solver: str = "7-point", **options: Any) -> Fit:
    """The `Fundamental` matrix with x2' F x1 = 0. `solver` is "7-point" or "8-point"."""
    return fit(Fundamental, x1, x2, solver=solver, **options)


def fit_relative_pose(x1: ArrayLike, x2: ArrayLike, camera1: Any, camera2: Any, **options: Any) -> Fit:
    """The `RelativePose` X2 = R X1 + t, from matched pixels. A camera is a K, a `Camera` or a COLMAP camera."""
    return fit(RelativePose, x1, x2, camera1, camera2, **options)


def fit_absolute_pose(x: ArrayLike, X: ArrayLike, camera: Any, **options: Any) -> Fit:
    """The `AbsolutePose` x ~ K (R X + t), from (N, 2) pixels and their (N, 3) points."""
    return fit(AbsolutePose, x, X, camera, **options)
