"""From validation problems to a score."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from sigmafree.batch import tasks_of
from sigmafree.calibration.noise import Unusable, WrongTruth, noise_of
from sigmafree.calibration.priors import PRIORS
from sigmafree.calibration.score import Calibration

MIN_PROBLEMS = 2


class Evidence:
    """The noise of each problem so far. It keeps none of their rows."""

    def __init__(self, model: Any, prior: str) -> None:
        if not isinstance(model, type):
            raise ValueError(f"model must be a class, such as sigmafree.Plane or your own, not {model!r}")
        if prior not in list(PRIORS):
            raise ValueError(f"prior must be {' or '.join(map(repr, PRIORS))}, not {prior!r}")
        self.model, self.prior = model, prior
        self.sigmas: list[float | None] = []
        self.left_out: list[str] = []
        self.wrong_truths: list[str] = []

    def add(self, name: str, arrays: tuple[Any, ...], truth: Any, options: dict[str, Any]) -> None:
        try:
            self.sigmas.append(noise_of(self.model, arrays, truth, options))
        except Unusable as cause:
            self.sigmas.append(None)
            self.left_out.append(f"{name}: {cause}")
            self.wrong_truths += self.left_out[-1:] * isinstance(cause, WrongTruth)
        except ValueError as cause:
            raise ValueError(f"{name}: {cause}") from cause

    def calibration(self) -> Calibration:
        given, usable = len(self.sigmas), len(self.sigmas) - len(self.left_out)
        if len(self.wrong_truths) > usable:  # They share a mistake, which the rest have only hidden.
            raise ValueError(f"{len(self.wrong_truths)} of the {given} truths are wrong. {self.wrong_truths[0]}")
        if usable < MIN_PROBLEMS:
            shortfall = f"a calibration needs {MIN_PROBLEMS} usable problems, and has {usable} of {given}."
            raise ValueError(" ".join([shortfall, *self.left_out[:MIN_PROBLEMS]]))
        return Calibration.from_sigmas(self.sigmas, self.prior, self.model.__name__)


def calibrate(
    model: Any, problems: Iterable[Any], truths: Iterable[Any] | None = None, *, prior: str = "robust", **options: Any
) -> Calibration:
    """Learn the scale-free score's prior and half-width from two or more problems like those to come.

    Parameters
    ----------
    model
        A model class, ours or your own.
    problems
        As for `fit_batch`: tuples of what `fit` takes after the model, which may end in a dict of options.
    truths
        For each problem: its true model (an instance, or its matrix, or a tuple or dict of its fields), a boolean
        mask of its true inliers, or None. Without a truth, the noise comes from the library's own fit.
    prior
        "robust" for IG-Robust, which follows the median problem; "mle" for IG-MLE, which fits their spread too.
    options
        For every fit.

    Returns
    -------
    A score for `score=`. Problems that show no noise, no model or a wrong truth are left out, with a warning.
    """
    evidence, given = Evidence(model, prior), 0
    for name, value in (("problems", problems), ("truths", () if truths is None else truths)):
        if not isinstance(value, Iterable) or isinstance(value, Mapping | str):
            raise ValueError(f"{name} must be a sequence, with an entry for each problem, not a {type(value).__name__}")
    known = None if truths is None else list(truths)
    for given, task in enumerate(tasks_of(problems, options), 1):
        if known is not None and given > len(known):
            raise ValueError(f"truths has {len(known)} entries, but there are more problems")
        evidence.add(f"problems[{given - 1}]", task.arrays, None if known is None else known[given - 1], task.options)
    if known is not None and given < len(known):
        raise ValueError(f"truths has {len(known)} entries, but there are {given} problems")
    learnt = evidence.calibration()
    if evidence.left_out:
        warnings.warn(
            f"{len(evidence.left_out)} of {given} problems were left out. {evidence.left_out[0]}", stacklevel=2
        )
    return learnt
