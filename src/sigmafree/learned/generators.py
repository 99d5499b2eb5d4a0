"""Generated training problems. None carries a label."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sigmafree.learned.scenes import clustered, log_uniform, qualities, two_views
from sigmafree.models.fundamental import Fundamental
from sigmafree.models.homography import Homography
from sigmafree.models.line import Line
from sigmafree.models.plane import Plane
from sigmafree.models.relative_pose import RelativePose
from sigmafree.models.sphere import Circle, Sphere


class Example(NamedTuple):
    """A problem, as `sigmafree.fit(model, *arrays, **options)` takes it."""

    model: Any
    arrays: tuple[Any, ...]
    options: dict[str, Any]


def _surface(random: Generator, model: Any, count: int, dim: int) -> np.ndarray:
    """Points on a shape, within the box from -1 to 1."""
    centre, axes = random.uniform(-0.55, 0.55, dim), np.linalg.qr(random.normal(size=(dim, dim)))[0]
    if model in (Circle, Sphere):
        directions = random.normal(size=(count, dim)) + random.uniform(0, 2) * axes[0]
        return centre + random.uniform(0.2, 0.8) * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    free, reach = 1 if model is Line else 2, 3.0 if random.random() < 0.75 else random.uniform(0.4, 1.0)
    points = centre + random.uniform(-reach, reach, (40 * count, free)) @ axes[:free]
    return points[(np.abs(points) < 1).all(1)][:count]


def shape(model: Any, random: Generator) -> Example:
    dim = {Circle: 2, Line: 2 + (random.random() < 0.15)}.get(model, 3)
    rows = int(log_uniform(random, 64, 200 if random.random() < 0.9 else 1100))
    inliers = _surface(random, model, max(int(rows * log_uniform(random, 0.15, 0.95)), 12), dim)
    laws = random.normal, partial(random.uniform, -1.7, 1.7), partial(random.standard_t, 3)
    inliers += log_uniform(random, 0.001, 0.02) * laws[random.integers(3)](size=inliers.shape)
    count = rows - len(inliers)
    even = random.random() < 0.7
    outliers = random.uniform(-1, 1, (count, dim)) if even else clustered(random, count, np.full(dim, 2.0))
    options = {"quality": qualities(random, np.arange(rows) < len(inliers))} if random.random() < 0.4 else {}
    return Example(model, (np.r_[inliers, outliers],), options)


def matches(model: Any, random: Generator) -> Example:
    x1, x2, K1, K2, quality = two_views(random, planar=model is Homography)
    if random.random() < 0.2:  # As when a matcher keeps only its best.
        best = quality.argsort()[-random.integers(100, 300) :]
        x1, x2, quality = x1[best], x2[best], quality[best]
    options = {"solver": "8-point"} if model is Fundamental and random.random() < 0.5 else {}
    return Example(model, (x1, x2, K1, K2) if model is RelativePose else (x1, x2), options | {"quality": quality})


GENERATORS: dict[Any, Callable[[Any, Generator], Example]] = {
    **dict.fromkeys((Line, Plane, Circle, Sphere), shape),
    **dict.fromkeys((Fundamental, RelativePose, Homography), matches),
}
