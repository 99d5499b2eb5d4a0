"""A calibrated score, and its file. docs/score.md describes the format."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from sigmafree.calibration.priors import PRIORS, middle
from sigmafree.io.atomic import replacing
from sigmafree.scores import ScaleFree

FORMAT, VERSION = "sigmafree calibration", 1
MAX_BYTES = 2**26  # Two million problems' sigmas.
# Refined fits are about as good from half to twice this, so tuning it on a few problems' errors would gain little.
WIDTH_IN_SIGMAS = 14.0


@dataclass(frozen=True)
class Calibration(ScaleFree):
    """The scale-free score with a learnt `half_width` and `prior`, in the units of the problems that it saw."""

    half_width: float
    prior: tuple[float, float]
    model: str = ""  # The name of the problems' model class.
    method: str = "robust"
    sigmas: tuple[float | None, ...] = field(default=(), repr=False)  # Each problem's noise; None if it was left out.

    @classmethod
    def from_sigmas(cls, sigmas: Sequence[float | None], method: str = "robust", model: str = "") -> Self:
        known = [sigma for sigma in sigmas if sigma is not None]
        prior = PRIORS[method]([sigma * sigma for sigma in known])
        return cls(WIDTH_IN_SIGMAS * middle(known), prior, model, method, tuple(sigmas))

    def to_dict(self) -> dict[str, Any]:
        about = {"format": FORMAT, "version": VERSION, "model": self.model, "method": self.method}
        prior = {"shape": float(self.prior[0]), "rate": float(self.prior[1])}
        return about | {"half_width": float(self.half_width), "prior": prior, "sigmas": list(self.sigmas)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, all at once or not at all."""
        with replacing(Path(path)) as stream:
            stream.write(json.dumps(self.to_dict(), indent=2, allow_nan=False).encode() + b"\n")


def _number(value: Any, name: str) -> float:
    if not (isinstance(value, float) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be a finite number from 0 up, not {value!r:.40}")
    return value


def _parse(data: bytes) -> Calibration:
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES:,} bytes long, so it is no calibration")
    try:
        stored = json.loads(data, parse_int=float)
    except (ValueError, RecursionError) as cause:
        raise ValueError(f"it is not JSON ({cause})") from cause
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError(f'it is no calibration: its "format" is not "{FORMAT}"')
    if (version := _number(stored.get("version"), "version")) != VERSION:
        raise ValueError(f"its format has version {version:g}, and this release of sigmafree reads version {VERSION}")
    prior, sigmas = stored.get("prior"), stored.get("sigmas", [])
    if not (isinstance(prior, dict) and isinstance(sigmas, list)):
        raise ValueError("prior must be an object with a shape and a rate, and sigmas a list")
    return Calibration(
        _number(stored.get("half_width"), "half_width"),
        (_number(prior.get("shape"), "the prior's shape"), _number(prior.get("rate"), "the prior's rate")),
        str(stored.get("model", "")),
        str(stored.get("method", "")),
        tuple(None if sigma is None else _number(sigma, "each of sigmas") for sigma in sigmas),
    )


def load(path: str | os.PathLike[str]) -> Calibration:
    """The score that `Calibration.save` or `sigmafree calibrate` wrote."""
    with Path(path).open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    try:
        return _parse(data)
    except ValueError as cause:
        raise ValueError(f"{path}: {cause}") from cause
