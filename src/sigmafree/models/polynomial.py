"""Polynomials of one variable: a linear regression on Chebyshev's polynomials over the range of x."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev, polyutils
from numpy.polynomial import Polynomial as Series
from numpy.typing import ArrayLike

from sigmafree.checks import as_count, as_real
from sigmafree.core.problem import MAX_MAGNITUDE, Problem
from sigmafree.core.spec import Frame
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.base import Input, Model
from sigmafree.models.linear import Linear, first_dependent, linear_spec, names_of

MAX_DEGREE = 30
STRAY = 3.0  # Times the span of the middle 80% of x. Rows further out do not stretch the domain.
WINDOW = -1.0, 1.0


def _domain(x: Array) -> Array:
    some = np.sort(x[:: len(x) // 4096 + 1].astype(float))
    if not len(some := some[np.abs(some) < MAX_MAGNITUDE]):
        return np.array(WINDOW)
    low, high = some[len(some) // 10], some[-1 - len(some) // 10]
    reach = STRAY * (high - low) or math.inf
    low, high = some[(some >= low - reach) & (some <= high + reach)][[0, -1]]
    return np.array((low, high)) if high - low > 1 / MAX_MAGNITUDE else low + np.multiply(WINDOW, max(abs(low), 1.0))


@np.errstate(all="ignore")
def _basis(x: Array, domain: Array, degree: int) -> Array:
    return chebyshev.chebvander((x - domain.mean()) / (np.ptp(domain) / 2), degree)


def _padded(coefficients: Array, degree: int) -> Array:
    """NumPy drops zeros at the end."""
    return np.r_[coefficients, np.zeros(degree + 1 - len(coefficients))]


@np.errstate(all="ignore")
def _in_powers(series: Array, domain: Array) -> Array:
    (offset, factor), powers = polyutils.mapparms(domain, WINDOW), np.zeros(1)
    for coefficient in _padded(chebyshev.cheb2poly(series), len(series) - 1)[::-1]:
        powers = np.convolve(powers, (offset, factor))
        powers[0] += coefficient
    return powers[:-1]


@dataclass(frozen=True, eq=False)
class Polynomial(Model):
    """y = coef[0] + coef[1] x + coef[2] x^2 ... The residual is in y.

    Far from zero, as for years, those terms cancel and lose their digits. So predictions come from `series`, the same
    polynomial in Chebyshev's basis over `domain`.
    """

    coef: Array
    series: Array = None  # type: ignore[assignment]
    domain: Array = None  # type: ignore[assignment]
    inputs = Input("x", (1,), "features"), Input("y", (1,), "response")
    keywords = ("degree",)
    parameters = ("coef", "series")

    def __post_init__(self) -> None:
        if self.series is None or self.domain is None:
            object.__setattr__(self, "series", _padded(chebyshev.poly2cheb(self.coef), len(self.coef) - 1))
            object.__setattr__(self, "domain", np.array(WINDOW))

    @property
    def polynomial(self) -> Series:
        """As NumPy's class, for its roots, derivatives and integrals."""
        return Series(chebyshev.cheb2poly(self.series), self.domain)

    def _series_over(self, domain: Array) -> Array:
        if np.array_equal(domain, self.domain):
            return self.series
        return _padded(Chebyshev(self.series, self.domain).convert(domain).coef, len(self.series) - 1)

    @classmethod
    def pack(cls, x: Array, y: Array, degree: Any = None) -> Problem:
        if not 0 < (degree := as_count(degree, "degree")) <= MAX_DEGREE:
            raise ValueError(f"degree must be from 1 to {MAX_DEGREE}, not {degree}")
        linear, domain = linear_spec(degree + 1), _domain(x[:, 0])

        def encode(model: Polynomial, frame: Frame) -> Vector:
            series = _padded(model._series_over(domain), degree)
            return linear.encode(Linear(series[1:], series[0]), frame)

        def decode(vector: Vector, frame: Frame) -> Polynomial:
            plain = linear.decode(vector, frame)
            series = np.append(plain.intercept, plain.coef)
            return Polynomial(_in_powers(series, domain), series, domain)

        def undetermined(columns: Array) -> str | None:
            if degree * np.log10(np.abs(polyutils.mapparms(domain, WINDOW)).max()) > math.log10(MAX_MAGNITUDE):
                return f"x spans so little that the coefficients of degree {degree} overflow."
            reason = f"x has too few distinct values to determine a polynomial of degree {degree}."
            return None if first_dependent(columns, True) is None else reason

        spec = linear._replace(noun="polynomial", encode=encode, decode=decode, undetermined=undetermined, place=(0, 1))
        return Problem(spec, {0: _basis(x[:, 0], domain, degree)[:, 1:], degree: y})

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        problem = super().problem(*arguments, **keywords)
        return problem._replace(spec=problem.spec._replace(names=names_of(*arguments)))

    def residuals(self, *arrays: Any) -> Array:
        x, y = arrays
        return Linear(self.series[1:], self.series[0]).residuals(self.features(x), y)

    def offsets_from(self, other: Any) -> dict[str, Array]:
        series = self.series - other._series_over(self.domain)
        powers = _in_powers(series, self.domain)  # Where their variances would overflow, they are unknown.
        return {"coef": np.where(np.abs(powers) < 1e-10 * MAX_MAGNITUDE, powers, math.nan), "series": series}

    def features(self, x: ArrayLike, length: int = 0) -> Array:
        return _basis(as_real(x, "x").ravel(), self.domain, len(self.series) - 1)[:, 1:]

    def predict(self, x: ArrayLike) -> Array:
        return self.features(x) @ self.series[1:] + self.series[0]

    def slopes(self, x: ArrayLike, errors: Array) -> Array:
        """Of the prediction by each parameter. `coef` only restates the series."""
        rows = self.features(x)
        return np.c_[np.zeros((len(rows), len(self.coef))), np.ones(len(rows)), rows]

    def labels(self, features: Sequence[str]) -> list[str]:
        name = features[0] if features else "x"
        return ["intercept", name, *(f"{name}^{power}" for power in range(2, len(self.coef)))]
