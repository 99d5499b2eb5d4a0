"""Motions between matched points."""

from typing import Unpack

from numpy.typing import ArrayLike

from sigmafree.api.any_model import fit_by_name
from sigmafree.fitting.options import Keywords
from sigmafree.manual import with_options
from sigmafree.models.similarity import Rigid, Similarity
from sigmafree.result import Fit

__all__ = ["Rigid", "Similarity", "fit_rigid", "fit_similarity"]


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
