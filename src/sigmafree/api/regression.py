"""A response as a function of features."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from numpy.typing import ArrayLike

from sigmafree.api.any_model import fit_by_name
from sigmafree.fitting.options import Keywords
from sigmafree.manual import with_options
from sigmafree.models.curve import Curve
from sigmafree.models.linear import Linear
from sigmafree.models.polynomial import Polynomial
from sigmafree.result import Fit

__all__ = ["Curve", "Linear", "Polynomial", "fit_curve", "fit_linear", "fit_polynomial"]


@with_options
def fit_linear(X: ArrayLike, y: ArrayLike, intercept: bool = True, **options: Unpack[Keywords]) -> Fit[Linear]:
    """A `Linear` regression of y, (N,), on X, (N, features). With `intercept=False` it passes through the origin.

    Examples
    --------
    >>> sf.fit_linear([1, 2, 3, 4, 5, 6, 7], [2.1, 3.9, 6.0, 8.1, 50, 11.9, 14.0]).model.coef.round(1)
    array([2.])
    """
    return fit_by_name("fit_linear", Linear, (X, y), {**options, "intercept": intercept})


@with_options
def fit_polynomial(x: ArrayLike, y: ArrayLike, degree: int, **options: Unpack[Keywords]) -> Fit[Polynomial]:
    """A `Polynomial` y = coef[0] + coef[1] x + ... of the given degree, from (N,) arrays.

    Examples
    --------
    >>> year = np.arange(1990, 2020)
    >>> y = np.where(year == 2001, 900, (year - 2000) ** 2)
    >>> sf.fit_polynomial(year, y, 2).model.predict([2001, 2030]).round(6)
    array([  1., 900.])
    """
    return fit_by_name("fit_polynomial", Polynomial, (x, y), {**options, "degree": degree})


@with_options
def fit_curve(
    f: Callable[..., Any] | str,
    x: Any,
    y: ArrayLike,
    p0: ArrayLike | Mapping[str, float] | None = None,
    bounds: Any = None,
    **options: Unpack[Keywords],
) -> Fit[Curve]:
    """The `Curve` y = f(x, *params), with the arguments of SciPy's `curve_fit`.

    Parameters
    ----------
    f : callable or str
        A function of NumPy or Numba, or a formula such as "a * exp(-x / tau)".
    x : (N,) or (variables, N) array
        Or anything else that f takes.
    p0 : sequence or dict
        A rough start for each parameter. By default, 1.
    bounds : (lower, upper)
        Each is one number, or one for each parameter.

    Examples
    --------
    >>> t = np.linspace(0, 5, 40)
    >>> y = np.where(np.arange(40) % 5 == 2, 9, 3 * np.exp(-t / 2))
    >>> sf.fit_curve(lambda t, a, tau: a * np.exp(-t / tau), t, y, [2, 1]).model.params.round(6)
    array([3., 2.])
    """
    if "sigma" in options or "absolute_sigma" in options:
        raise TypeError("fit_curve() takes error bars as noise=, not sigma=; only their ratios count")
    return fit_by_name("fit_curve", Curve, (x, y), {**options, "f": f, "p0": p0, "bounds": bounds})
