"""One NumPy circle in our engine and in `skimage.measure.ransac`, which is told a threshold of three sigma.

Both stop at 99% confidence. Prints Markdown.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scenes import scene
from skimage.measure import ransac

import sigmafree as sf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from own_models import CompiledCircle, PlainCircle, RefittingCircle

NOISE, REPEATS = 1e-3, 20


class TheirCircle(RefittingCircle):
    @classmethod
    def from_estimate(cls, points):
        return cls.from_sample(points)[0] if len(points) == 3 else cls.least_squares(points, np.ones(len(points)))


def ours(kind):
    return lambda points: sf.fit(kind, points, confidence=0.99).model


CONTENDERS = {
    "scikit-image": lambda points: ransac(points, TheirCircle, 3, 3 * NOISE, max_trials=10_000, stop_probability=0.99)[
        0
    ],
    "NumPy": ours(PlainCircle),
    "NumPy with `least_squares`": ours(RefittingCircle),
    "Numba kernels": ours(CompiledCircle),
    "`sf.Circle`": ours(sf.Circle),
}


def measure(call, cases):
    call(*cases[0].arrays)
    start = time.process_time()
    models = [call(*case.arrays) for case in cases]
    milliseconds = 1000 * (time.process_time() - start) / len(cases)
    return f"{milliseconds:.2f} ms, {sum(model is not None and abs(model.radius - 0.3) < NOISE for model in models)}"


if __name__ == "__main__":
    print("| Rows | Inliers | " + " | ".join(CONTENDERS) + " |\n" + "| --- " * (len(CONTENDERS) + 2) + "|")
    for rows in (200, 5000, 100_000):
        for share in (0.5, 0.2):
            rng, inliers = np.random.default_rng(0), int(share * rows)
            cases = [scene("circle", rng, inliers, rows - inliers, NOISE) for _ in range(REPEATS)]
            print(
                f"| {rows:,} | {share:.0%} | " + " | ".join(measure(call, cases) for call in CONTENDERS.values()) + " |"
            )
