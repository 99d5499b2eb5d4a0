"""What a fit returns."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, partial
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sigmafree.models.catalogue import model_class
from sigmafree.models.extent import Extent
from sigmafree.verdict.covariance import Uncertainty
from sigmafree.verdict.intervals import interval
from sigmafree.verdict.probabilities import NoiseLaw
from sigmafree.verdict.regression import Regression
from sigmafree.verdict.summary import summary

M = TypeVar("M")
FORMAT_VERSION = 1
NO_NOISE = NoiseLaw(math.inf)


class Status(StrEnum):
    OK = "OK"
    NO_MODEL = "NO_MODEL"
    DEGENERATE = "DEGENERATE"
    INVALID = "INVALID"


class _Deferred:
    """A field that may be given as a `partial`, which is called on first use."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, fit: Any, owner: type | None = None) -> Any:
        if fit is None:
            return self
        if isinstance(value := fit.__dict__.get(self.name), partial):
            value = fit.__dict__[self.name] = value()
        return value

    def __set__(self, fit: Any, value: Any) -> None:
        fit.__dict__[self.name] = value


DEFERRED = "residuals", "_scales", "extent"


@dataclass(eq=False, repr=False)
class Fit(Generic[M]):
    """The result of a fit. It is true only if `status` is OK. docs/reference.md describes each field."""

    status: Status
    reason: str
    model: M  # None if there is none.
    inliers: NDArray[np.bool_]
    residuals: NDArray[np.float64]
    sigma: float = math.nan
    threshold: float = math.nan
    _law: NoiseLaw = NO_NOISE
    _scales: NDArray[np.float64] | None = None  # Each row's noise in sigmas, unless all are alike.
    _uncertainty: Uncertainty | None = None
    simpler: Any = None
    alternative: M | None = None
    score: float = -math.inf
    iterations: int = 0
    stopped_by: str | None = None
    data: tuple[Any, ...] = ()  # The caller's own arrays, for `plot`.
    candidates: Mapping[str, "Fit[Any]"] = field(default_factory=dict, kw_only=True)  # From `fit_two_view`, by kind.
    extent: Extent | None = field(default=None, kw_only=True)
    version: int = field(default=FORMAT_VERSION, kw_only=True)
    _regression: Regression | None = field(default=None, kw_only=True)
    _sites: int = field(default=0, kw_only=True)  # How many the inliers lie at, if replicates share their errors.
    _exclusive: bool = field(default=False, kw_only=True)  # Whether more than distance chose the inliers.
    _unmatched: bool = field(default=False, kw_only=True)  # Whether its two arrays are raw scans.
    _stored: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # What only a stored result says of itself.

    @classmethod
    def empty(cls, status: Status, reason: str, rows: int, **fields: Any) -> "Fit[Any]":
        """A result with no model."""
        return Fit(status, reason, None, np.zeros(rows, bool), np.full(rows, math.inf), **fields)

    def __bool__(self) -> bool:
        return self.status is Status.OK

    @property
    def n_inliers(self) -> int:
        return self._stored.get("n_inliers") or int(np.count_nonzero(self.inliers))

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Of being an inlier, from each row's residual."""
        if self.model is None:
            return np.zeros(len(self.residuals))
        chances = self._law.probabilities(self.residuals / self.noise)
        if self._exclusive:
            return np.where(self.inliers, np.maximum(chances, 0.5), chances * (chances < 0.5))
        return chances

    @property
    def noise(self) -> NDArray[np.float64]:
        """Each row's sigma, were it an inlier."""
        return np.full(len(self.inliers), self.sigma) if self._scales is None else self.sigma * self._scales

    @property
    def covariance(self) -> NDArray[np.float64] | None:
        """Of the fields in `model.parameters`, flattened in that order; R stands as a small rotation vector."""
        return None if self._uncertainty is None else self._uncertainty.matrix()

    @property
    def standard_errors(self) -> dict[str, Any] | None:
        """The roots of the covariance's diagonal, by field."""
        if self.covariance is None:
            return None
        errors = np.sqrt(np.abs(self.covariance.diagonal()))
        if not hasattr(self.model, "offsets_from"):
            return {"parameters": errors}
        shapes = {name: np.shape(offset) for name, offset in self.model.offsets_from(self.model).items()}
        parts = np.split(errors, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
        return {name: part.reshape(shape)[()] for (name, shape), part in zip(shapes.items(), parts, strict=True)}

    def interval(
        self,
        x: Any,
        kind: Literal["confidence", "prediction"] = "confidence",
        level: float = 0.95,
        noise: ArrayLike | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Lower and upper bounds at each x: for a regression's true value there, or for a new row's "prediction".

        A new row is as noisy as the inliers near it, unless `noise` gives its sigma.
        """
        if not self or self.covariance is None:
            raise ValueError(f"only a fit that is OK and has a covariance has intervals; this one is {self.status}")
        if not hasattr(self.model, "slopes"):
            raise TypeError(f"intervals are for Linear, Polynomial and Curve, not for a {type(self.model).__name__}")
        # An earlier release kept less.
        regression = self._regression or Regression(len(self.covariance))
        freedom = (self._sites or self.n_inliers) - regression.parameters
        return interval(self.model, self.covariance, freedom, self.sigma, regression, x, kind, level, noise)

    def summary(self, level: float = 0.95, names: Sequence[str] | None = None) -> str:
        """A table of the parameters with their standard errors and intervals, and a few lines on the noise.

        `names` are of a regression's features and then its response. By default they are a DataFrame's own.
        """
        return summary(self, level, names or (self._regression.names if self._regression else ()))

    def plot(self, *arrays: Any, **options: Any) -> Any:
        """A figure of the data with the model, and of the residuals. After unpickling, give the arrays again."""
        from sigmafree.plot import plot_fit

        return plot_fit(self, *(arrays or self.data), **options)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {name: getattr(self, name) for name in DEFERRED} | {"data": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_odds" in state:  # From 0.1.0, whose noise was one Gaussian.
            state["_law"] = NoiseLaw(state.pop("_odds"))
        self.__dict__.update({"_stored": {}, "candidates": {}} | state)

    def to_dict(self, rows: bool = True) -> dict[str, Any]:
        """Plain data, with None for what is not finite. `rows=False` leaves out the fields with one entry a row."""
        names = "version status reason model simpler alternative sigma threshold n_inliers standard_errors covariance"
        names += " score iterations stopped_by" + " inliers residuals probabilities noise" * rows
        kind = None if self.model is None else self._stored.get("kind") or type(self.model).__name__
        optional = {
            "regression": self._regression and self._regression._asdict(),
            "sites": self._sites,
            "extent": self.extent,
            "candidates": {name: fit.to_dict(rows) for name, fit in self.candidates.items()},
        }
        values = {"kind": kind} | {name: getattr(self, name) for name in names.split()}
        return _plain(values | {name: value for name, value in optional.items() if value})

    def to_json(self, rows: bool = True) -> str:
        return json.dumps(self.to_dict(rows), allow_nan=False)

    @staticmethod
    def from_json(text: str | bytes, function: Callable[..., Any] | None = None) -> "Fit[Any]":
        """The inverse of `to_json`. A user's own model comes back as a dict of its attributes.

        Code is never stored, so a `Curve` needs its `function` again before it can predict, unless that was a formula.
        """
        try:
            fit = _restored(json.loads(text))
        except (KeyError, TypeError, AttributeError, RecursionError) as cause:
            raise ValueError(f"the text is not a stored result: {cause!r}") from cause
        if function is not None and hasattr(fit.model, "function"):
            fit.model = replace(fit.model, function=function)
        return fit

    def __repr__(self) -> str:
        lines = [f"{self.status}: {self.reason}" if self.reason else str(self.status)]
        with np.printoptions(precision=6, linewidth=120):
            if self.model is not None:
                lines += [
                    repr(self.model),
                    *map(repr, filter(None, [self.extent])),
                    f"{self.n_inliers} inliers of {len(self.inliers)}",
                ]
                lines[-1] += f", sigma {self.sigma:.3g}, threshold {self.threshold:.3g}"
            lines += [
                f"{name}: {value!r}"
                for name in ("simpler", "alternative")
                if (value := getattr(self, name)) is not None
            ]
        if self.stopped_by:
            lines.append(f"{self.iterations} samples, stopped by {self.stopped_by}")
        return "Fit(" + "\n".join(lines).replace("\n", "\n    ") + ")"


for _name in DEFERRED:
    setattr(Fit, _name, _Deferred(_name))


def _numbers(values: Any, missing: float) -> Any:
    """JSON has null for what is not finite."""
    return np.nan_to_num(np.array(values, float), nan=missing)


def _restored(stored: dict[str, Any]) -> Fit[Any]:
    if not 1 <= stored["version"] <= FORMAT_VERSION:
        raise ValueError(f"the result has version {stored['version']}, and this release reads up to {FORMAT_VERSION}")

    def model(name: str, kind: str | None) -> Any:
        known, values = model_class(kind), stored[name]
        ours = known is not None and values is not None and values.keys() >= set(known.field_names(required=True))
        return known.from_dict(values) if known and ours else values

    sigma, covariance = float(_numbers(stored["sigma"], math.nan)), stored["covariance"]
    fit = Fit(
        Status(stored["status"]),
        stored["reason"],
        model("model", stored["kind"]),
        np.array(stored.get("inliers", ()), bool),
        _numbers(stored.get("residuals", ()), math.inf),
        sigma,
        float(_numbers(stored["threshold"], math.nan)),
        _scales=_numbers(stored["noise"], math.nan) / sigma if "noise" in stored else None,
        _uncertainty=None if covariance is None else Uncertainty(None, _numbers(covariance, math.nan)),
        simpler=model("simpler", "Rotation" if "R" in (stored["simpler"] or ()) else "Homography"),
        alternative=model("alternative", stored["kind"]),
        score=float(_numbers(stored["score"], -math.inf)),
        iterations=stored["iterations"],
        stopped_by=stored["stopped_by"],
        candidates={name: _restored(each) for name, each in stored.get("candidates", {}).items()},
        extent=Extent.from_dict(stored["extent"]) if "extent" in stored else None,
        _regression=Regression.from_dict(stored["regression"]) if "regression" in stored else None,
        _sites=int(stored.get("sites", 0)),
    )
    if (fit and fit.model is None) or len(
        {len(fit.inliers), len(fit.residuals), len(stored.get("noise", fit.inliers))}
    ) > 1:
        raise ValueError("the text is not a stored result: its fields disagree")
    fit._stored = {"kind": stored["kind"], "n_inliers": None if "inliers" in stored else stored["n_inliers"]}
    fit.__dict__["probabilities"] = _numbers(stored.get("probabilities", ()), 0.0)
    return fit


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return _plain(value.to_dict())
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return str(value) if isinstance(value, str) else value
    return _plain(vars(value)) if hasattr(value, "__dict__") else repr(value)  # A user's model.
