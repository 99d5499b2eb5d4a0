"""Motions between matched points, and between raw scans."""

from typing import Unpack

from numpy.typing import ArrayLike

from sigmafree.alignment.pipeline import align_scans
from sigmafree.api.any_model import fit_by_name
from sigmafree.arguments import task_of
from sigmafree.checks import as_rows
from sigmafree.fitting.options import Keywords
from sigmafree.manual import with_options
from sigmafree.models.similarity import Rigid, Similarity
from sigmafree.result import Fit

__all__ = ["Rigid", "Similarity", "align", "fit_rigid", "fit_similarity"]


@with_options
def fit_rigid(a: ArrayLike, b: ArrayLike, **options: Unpack[Keywords]) -> Fit[Rigid]:
    """The `Rigid` motion b = R a + t between matched 2D or 3D points.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> sf.fit_rigid(a, a + [1, 2, 3]).model.t.round(6)
    array([1., 2., 3.])
    """
    return fit_by_name("fit_rigid", Rigid, (a, b), options)


@with_options
def fit_similarity(a: ArrayLike, b: ArrayLike, **options: Unpack[Keywords]) -> Fit[Similarity]:
    """The `Similarity` b = scale R a + t between matched 2D or 3D points.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> round(sf.fit_similarity(a, 2 * a).model.scale, 6)
    2.0
    """
    return fit_by_name("fit_similarity", Similarity, (a, b), options)


@with_options
def align(a: ArrayLike, b: ArrayLike, **options: Unpack[Keywords]) -> Fit[Rigid]:
    """The `Rigid` motion b = R a + t between two scans, each (N, 3), with no matches and no start.

    The inliers are the rows of `a` that overlap `b`, and a residual is a distance from its surface.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).uniform(0, 4, (2, 6000))
    >>> hills = np.c_[x, y, 0.3 * np.sin(x * x) * np.cos(x + 2 * y)]
    >>> sf.align(hills[:3000], hills[3000:] + [1, 2, 3]).model.t.round(1)
    array([1., 2., 3.])
    """
    a, b = as_rows(a, "a", (3,)), as_rows(b, "b", (3,))
    result = align_scans(task_of("align", Rigid, (a, a), options), b)
    result.data, result._unmatched = (a, b), True
    return result
