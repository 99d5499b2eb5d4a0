"""Users' classes in our engine and in `skimage.measure.ransac`, which is told a threshold of three sigma.

Both stop at 99% confidence. Prints Markdown: the mean CPU time, and the successes.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scenes import scene
from skimage import measure, transform

import sigmafree as sf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from own_models import CompiledCircle, PlainCircle, RefittingCircle

NOISE = 1e-3


class TheirCircle(RefittingCircle):
    @classmethod
    def from_estimate(cls, points):
        return cls.from_sample(points)[0] if len(points) == 3 else cls.least_squares(points, np.ones(len(points)))


class Cubic:
    """For both libraries, as one would first write it."""

    sample_size = 4

    def __init__(self, coefficients):
        self.coefficients = coefficients

    @classmethod
    def from_sample(cls, x, y):
        return cls(np.polyfit(x[:, 0], y[:, 0], 3))

    from_estimate = from_sample

    def residuals(self, x, y):
        return np.polyval(self.coefficients, x[:, 0]) - y[:, 0]


def ours(kind, *arrays):
    return sf.fit(kind, *arrays, confidence=0.99).model


def theirs(kind, size, *arrays):
    data, cut = arrays if arrays[1:] else arrays[0], 3 * NOISE
    return measure.ransac(data, kind, size, cut, max_trials=10_000, stop_probability=0.99, rng=0)[0]


def cell(call, cases):
    """A success leaves the true inliers no more than twice their noise."""
    call(*(array[:200] for array in cases[0].arrays))
    start = time.process_time()
    models = [call(*case.arrays) for case in cases]
    milliseconds = 1000 * (time.process_time() - start) / len(cases)
    found = [(model, [a[case.labels][:200] for a in case.arrays]) for model, case in zip(models, cases, strict=True)]
    right = sum(bool(model) and np.abs(model.residuals(*clean)).mean() < 2 * NOISE for model, clean in found)
    return f"{milliseconds:,.2f} ms, {right}"


def table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n{'| --- ' * len(heading)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def row(name, rows, share, repeats, calls):
    rng, inliers = np.random.default_rng(0), int(share * rows)
    cases = [scene(name, rng, inliers, rows - inliers, NOISE) for _ in range(repeats)]
    return [f"{rows:,}", f"{share:.0%}", *(cell(call, cases) for call in calls)]


def classes():
    listed = [
        ("A cubic by `polyfit`", "polynomial", Cubic, 4),
        ("`LineModelND`", "line", measure.LineModelND, 2),
        ("`CircleModel`", "circle", measure.CircleModel, 3),
        ("`AffineTransform`", "affine", transform.AffineTransform, 3),
    ]
    rows = (
        [label, *row(name, 200, share, 40, (partial(theirs, kind, size), partial(ours, kind)))]
        for label, name, kind, size in listed
        for share in (0.7, 0.4)
    )
    table(("Class", "Rows", "Inliers", "scikit-image", "sigmafree"), rows)


def forms():
    kinds = PlainCircle, RefittingCircle, CompiledCircle, sf.Circle
    calls = partial(theirs, TheirCircle, 3), *(partial(ours, kind) for kind in kinds)
    heading = "Rows", "Inliers", "scikit-image", "NumPy", "NumPy with `least_squares`", "Numba kernels", "`sf.Circle`"
    sizes = (200, 100), (5000, 20), (100_000, 5)
    table(heading, (row("circle", rows, share, repeats, calls) for rows, repeats in sizes for share in (0.5, 0.2)))


def ellipses():
    def builtin(points):
        return sf.fit_ellipse(points).model

    calls = partial(theirs, measure.EllipseModel, 5), partial(ours, measure.EllipseModel), builtin
    rows = (row("ellipse", rows, 0.7, repeats, calls) for rows, repeats in ((50, 10), (200, 3)))
    table(("Rows", "Inliers", "scikit-image", "`EllipseModel` in `sf.fit`", "`fit_ellipse`"), rows)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # Degenerate samples.
        for part in sys.argv[1:] or ("classes", "forms", "ellipses"):
            {"classes": classes, "forms": forms, "ellipses": ellipses}[part]()
