"""A response as a function of features."""

from typing import Unpack

from numpy.typing import ArrayLike

from sigmafree.api.any_model import fit_by_name
from sigmafree.fitting.options import Keywords
from sigmafree.manual import with_options
from sigmafree.models.linear import Linear
from sigmafree.result import Fit

__all__ = ["Linear", "fit_linear"]


@with_options
def fit_linear(X: ArrayLike, y: ArrayLike, **options: Unpack[Keywords]) -> Fit[Linear]:
    """A `Linear` regression of y, (N,), on X, (N, features), with an intercept.

    Examples
    --------
    >>> sf.fit_linear([1, 2, 3, 4, 5, 6, 7], [2.1, 3.9, 6.0, 8.1, 50, 11.9, 14.0]).model.coef.round(1)
    array([2.])
    """
    return fit_by_name("fit_linear", Linear, (X, y), options)
