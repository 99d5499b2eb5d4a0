"""Shapes among points."""

from typing import Unpack

from numpy.typing import ArrayLike

from sigmafree.api.any_model import fit_by_name
from sigmafree.fitting.options import Keywords
from sigmafree.manual import with_options
from sigmafree.models.cone import Cone
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.ellipse import Ellipse
from sigmafree.models.line import Line
from sigmafree.models.plane import Plane
from sigmafree.models.sphere import Circle, Sphere
from sigmafree.models.torus import Torus
from sigmafree.result import Fit

__all__ = [
    "Circle",
    "Cone",
    "Cylinder",
    "Ellipse",
    "Line",
    "Plane",
    "Sphere",
    "Torus",
    "fit_circle",
    "fit_cone",
    "fit_cylinder",
    "fit_ellipse",
    "fit_line",
    "fit_plane",
    "fit_sphere",
    "fit_torus",
]


def _oriented(points: ArrayLike, normals: ArrayLike | None) -> tuple[ArrayLike, ...]:
    return (points,) if normals is None else (points, normals)


@with_options
def fit_line(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Line]:
    """A `Line` through (N, 2) or (N, 3) points, by orthogonal distance.

    Examples
    --------
    >>> sf.fit_line([[0, 0], [1, 1], [2, 2], [3, 9], [4, 4], [5, 5], [6, 6]]).n_inliers
    6
    """
    return fit_by_name("fit_line", Line, (points,), options)


@with_options
def fit_plane(points: ArrayLike, normals: ArrayLike | None = None, **options: Unpack[Keywords]) -> Fit[Plane]:
    """A `Plane` through (N, 3) points. `normals` guide the samples, and tell the surfaces of a scan apart.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> a[:30, 2] = 4
    >>> round(sf.fit_plane(a).model.offset, 6)
    -4.0
    """
    return fit_by_name("fit_plane", Plane, _oriented(points, normals), options)


@with_options
def fit_circle(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Circle]:
    """A `Circle` through (N, 2) or (N, 3) points, by geometric distance.

    Examples
    --------
    >>> angle = np.linspace(0, 6, 50)
    >>> round(sf.fit_circle(3 * np.c_[np.cos(angle), np.sin(angle)]).model.radius, 6)
    3.0
    """
    return fit_by_name("fit_circle", Circle, (points,), options)


@with_options
def fit_ellipse(points: ArrayLike, **options: Unpack[Keywords]) -> Fit[Ellipse]:
    """An `Ellipse` through (N, 2) points, by geometric distance. `radius` bounds its longer half-axis.

    Examples
    --------
    >>> angle = np.linspace(0, 6, 50)
    >>> sf.fit_ellipse(np.c_[2 * np.cos(angle), 3 * np.sin(angle)]).model.axes.round(6)
    array([3., 2.])
    """
    return fit_by_name("fit_ellipse", Ellipse, (points,), options)


@with_options
def fit_sphere(points: ArrayLike, normals: ArrayLike | None = None, **options: Unpack[Keywords]) -> Fit[Sphere]:
    """A `Sphere` through (N, 3) points, by geometric distance. With `normals`, a sample has two points, not four.

    Examples
    --------
    >>> a = np.random.default_rng(0).normal(size=(50, 3))
    >>> round(sf.fit_sphere(3 * a / np.linalg.norm(a, axis=1, keepdims=True)).model.radius, 6)
    3.0
    """
    return fit_by_name("fit_sphere", Sphere, _oriented(points, normals), options)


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
    return fit_by_name("fit_cylinder", Cylinder, _oriented(points, normals), options)


@with_options
def fit_cone(points: ArrayLike, normals: ArrayLike | None = None, **options: Unpack[Keywords]) -> Fit[Cone]:
    """A `Cone` through (N, 3) points. With `normals`, a sample has three points in place of six.

    Examples
    --------
    >>> angle, z = np.random.default_rng(0).uniform(1, 7, (2, 80))
    >>> round(np.degrees(sf.fit_cone(np.c_[z * np.cos(angle), z * np.sin(angle), z]).model.angle))
    45
    """
    return fit_by_name("fit_cone", Cone, _oriented(points, normals), options)


@with_options
def fit_torus(points: ArrayLike, normals: ArrayLike | None = None, **options: Unpack[Keywords]) -> Fit[Torus]:
    """A `Torus` through (N, 3) points. With `normals`, a sample has four points in place of seven.

    `radius` bounds its major radius.

    Examples
    --------
    >>> u, v = np.random.default_rng(0).uniform(0, 7, (2, 80))
    >>> points = np.c_[(3 + np.cos(v)) * np.cos(u), (3 + np.cos(v)) * np.sin(u), np.sin(v)]
    >>> round(sf.fit_torus(points).model.major_radius, 6)
    3.0
    """
    return fit_by_name("fit_torus", Torus, _oriented(points, normals), options)
