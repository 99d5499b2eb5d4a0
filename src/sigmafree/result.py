"""What a fit returns."""

import json
import math
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sigmafree.verdict.covariance import Uncertainty

FORMAT_VERSION = 1


class Status(StrEnum):
    OK = "OK"
    NO_MODEL = "NO_MODEL"
    DEGENERATE = "DEGENERATE"
    INVALID = "INVALID"


@dataclass(eq=False, repr=False)
class Fit:
    """The result of a fit. It is true only if `status` is OK. docs/reference.md describes each field."""

    status: Status
    reason: str
    model: Any
    inliers: NDArray[np.bool_]
    residuals: NDArray[np.float64]
    sigma: float = math.nan
    threshold: float = math.nan
    _odds: float = math.inf
    _uncertainty: "Uncertainty | None" = None
    simpler: Any = None
    alternative: Any = None
    score: float = -math.inf
    iterations: int = 0
    stopped_by: str | None = None
    data: tuple[Any, ...] = ()  # The caller's own arrays, for `plot`.
    version: int = field(default=FORMAT_VERSION, kw_only=True)

    @classmethod
    def empty(cls, status: Status, reason: str, rows: int, **fields: Any) -> "Fit":
        """A result with no model."""
        return cls(status, reason, None, np.zeros(rows, bool), np.full(rows, math.inf), **fields)

    def __bool__(self) -> bool:
        return self.status is Status.OK

    @property
    def n_inliers(self) -> int:
        return int(np.count_nonzero(self.inliers))

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Of being an inlier, from each row's residual."""
        if self.model is None:
            return np.zeros(len(self.residuals))
        with np.errstate(over="ignore"):
            return 1 / (1 + self._odds * np.exp(0.5 * np.square(self.residuals / self.sigma)))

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

    def plot(self, *arrays: Any, **options: Any) -> Any:
        """A figure of the data with the model, and of the residuals. After unpickling, give the arrays again."""
        from sigmafree.plot import plot_fit

        return plot_fit(self, *(arrays or self.data), **options)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"data": ()}

    def to_dict(self, rows: bool = True) -> dict[str, Any]:
        """Plain data, with None for what is not finite. `rows=False` leaves out the fields with one entry a row."""
        names = "version status reason model simpler alternative sigma threshold n_inliers standard_errors covariance"
        names += " score iterations stopped_by" + " inliers residuals probabilities" * rows
        kind = None if self.model is None else type(self.model).__name__
        return {"kind": kind} | {name: _plain(getattr(self, name)) for name in names.split()}

    def to_json(self, rows: bool = True) -> str:
        return json.dumps(self.to_dict(rows), allow_nan=False)

    def __repr__(self) -> str:
        lines = [f"{self.status}: {self.reason}" if self.reason else str(self.status)]
        with np.printoptions(precision=6, linewidth=120):
            if self.model is not None:
                lines += [repr(self.model), f"{self.n_inliers} inliers of {len(self.inliers)}"]
                lines[-1] += f", sigma {self.sigma:.3g}, threshold {self.threshold:.3g}"
            lines += [
                f"{name}: {value!r}"
                for name in ("simpler", "alternative")
                if (value := getattr(self, name)) is not None
            ]
        if self.stopped_by:
            lines.append(f"{self.iterations} samples, stopped by {self.stopped_by}")
        return "Fit(" + "\n".join(lines).replace("\n", "\n    ") + ")"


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
