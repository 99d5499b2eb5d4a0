"""Generated matches between two images, with the faults of real ones."""

import numpy as np
from numpy.random import Generator

from sigmafree.jit.arrays import Array

MIN_INLIERS = 20


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def clustered(random: Generator, count: int, size: Array) -> Array:
    """Points in a box about the origin: some spread evenly, the rest in blobs and streaks of very unequal weight."""
    blobs, dim = int(log_uniform(random, 2, 60)), len(size)
    centres = random.uniform(-0.5, 0.5, (blobs, dim)) * random.uniform(0.4, 1.0, dim)
    shapes = random.normal(size=(blobs, dim, dim)) * np.exp(random.uniform(-4.2, -2.0, (blobs, 1, 1)))
    blob = random.choice(blobs, count, p=random.dirichlet(np.ones(blobs)))
    points = centres[blob] + np.einsum("nij,nj->ni", shapes[blob], random.normal(size=(count, dim)))
    even = (random.random(count) < random.random() ** 2) | (np.abs(points) > 0.5).any(1)
    return np.where(even[:, None], random.uniform(-0.5, 0.5, (count, dim)), points) * size


def qualities(random: Generator, merit: Array) -> Array:
    """From barely to very telling, for rows whose `merit` is 1 if they are true and 0 if they are false."""
    return merit * random.uniform(0.5, 3.5) * random.gamma(4.0, 0.25, len(merit)) + random.normal(size=len(merit))


def _waves(random: Generator, points: Array, frequency: float) -> Array:
    """A smooth random field of unit variance."""
    return np.sin(points @ random.normal(0, frequency, (2, 6)) + random.uniform(0, 7, 6)).sum(1) / np.sqrt(3)


def _turn(axis: int, angle: float) -> Array:
    matrix, (a, b) = np.eye(3), ((axis + 1) % 3, (axis + 2) % 3)
    matrix[[a, a, b, b], [a, b, a, b]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return matrix


def _depths(random: Generator, rays: Array, planar: bool) -> Array:
    """About 1: a few planes side by side, with relief."""
    planes = 1 if planar else random.integers(1, 8)
    seeds = rays[random.integers(len(rays), size=planes)]
    plane = np.square(rays[:, None] - seeds).sum(2).argmin(1)
    slopes, levels = random.normal(0, 0.6, (planes, 2)), np.exp(random.normal(0, random.uniform(0.05, 0.5), planes))
    depths = 1 / np.maximum(levels[plane] + ((rays - seeds[plane]) * slopes[plane]).sum(1), 0.05)
    if planar:
        return depths
    relief = log_uniform(random, 0.01, 0.12) * _waves(random, rays / rays.std(), log_uniform(random, 0.7, 5))
    return depths * np.exp(relief + log_uniform(random, 0.001, 0.04) * random.standard_t(4, len(rays)).clip(-8, 8))


def _second_view(random: Generator, points: Array) -> Array:
    """The points in the frame of a camera that drove forward, or that moved round the scene."""
    middle = np.array([0, 0, np.median(points[:, 2])])
    roll = _turn(2, random.uniform(-np.pi, np.pi) if random.random() < 0.15 else random.normal(0, 0.12))
    if random.random() < 0.15:
        step = np.r_[random.normal(0, 0.2, 2), 1] * random.uniform(0.05, 0.4) * middle[2]
        return (points - step) @ _turn(1, random.normal(0, 0.1)) @ roll
    heading = _turn(2, random.normal(0, 0.8))
    orbit = heading @ _turn(1, random.choice((-1, 1)) * log_uniform(random, 0.06, 0.9)) @ heading.T
    back = np.r_[random.normal(0, 0.12, 2), np.exp(random.normal(0, 0.3))] * middle[2]
    return ((points - middle) @ orbit + back) @ roll


def _covisible(random: Generator, count: int, size: Array, focals: Array, planar: bool) -> tuple[Array, Array, Array]:
    """Keypoints in image 1, and those of them that image 2 sees, in both."""
    while True:
        keypoints = clustered(random, count, size)
        rays = keypoints / focals[0]
        moved = _second_view(random, np.c_[rays, np.ones(count)] * _depths(random, rays, planar)[:, None])
        seen = focals[1] * moved[:, :2] / np.maximum(moved[:, 2:], 1e-9)
        visible = (np.abs(seen) < size / 2).all(1)
        if visible.mean() > 1 / 3:
            return keypoints, keypoints[visible], seen[visible]


def _mislead(random: Generator, x1: Array, x2: Array, merit: Array, true: tuple[Array, Array]) -> None:
    """Rewrite some false matches: as near misses, as repeated structure, and as many matches to one point."""
    false = random.permutation(np.flatnonzero(merit == 0))
    inliers = len(merit) - len(false)
    if random.random() < 0.5:
        rows, false = np.split(false, [int(random.uniform(0, 0.5) * min(inliers, len(false)))])
        source = random.integers(len(true[0]), size=len(rows))
        x1[rows], merit[rows] = true[0][source], 0.4
        x2[rows] = true[1][source] + random.standard_t(2, (len(rows), 2)) * log_uniform(random, 0.004, 0.03)
    for _ in range(random.integers(12) * (random.random() < 0.5)):
        rows, false = np.split(false, [min(int(log_uniform(random, 2, 3 + inliers / 4)), len(false) // 4)])
        distances = np.square(true[0] - true[0][random.integers(len(true[0]))]).sum(1)
        source = random.choice(distances.argsort()[: 4 * len(rows) + 1], len(rows))
        x1[rows], x2[rows], merit[rows] = true[0][source], true[1][source] + random.normal(0, (0.2, 0.07)), 0.4
    if len(false) and random.random() < 0.35:
        rows = false[: int(random.uniform(0.2, 0.9) * len(false))]
        x2[rows] = x2[(len(x2) * random.random(len(rows)) ** random.uniform(1, 4)).astype(int)]


def two_views(random: Generator, planar: bool) -> tuple[Array, Array, Array, Array, Array]:
    """Pixels in two images, the two cameras, and each match's quality."""
    rows = int(log_uniform(random, 100, 1500))
    inliers = max(int(rows * np.sqrt(log_uniform(random, 0.03, 0.9) * random.uniform(0.03, 0.9))), MIN_INLIERS)
    size = random.permutation([1.0, random.uniform(0.35, 1.0)])
    focals = log_uniform(random, 0.55, 2.5) * np.exp(random.normal(0, 0.3 * (random.random() < 0.3), 2))
    keypoints, first, second = _covisible(random, 3 * rows, size, focals, planar)
    # Matching succeeds in patches.
    ease = random.uniform(0, 2) * _waves(random, first, log_uniform(random, 2, 12)) + random.gumbel(size=len(first))
    matched = ease.argsort()[-inliers:]
    others = np.r_[clustered(random, len(second), size), second[: int(random.random() * len(second))]]
    x1 = np.r_[first[matched], random.permutation(keypoints)[: rows - inliers]]
    x2 = np.r_[second[matched], random.permutation(others)[: rows - inliers]]
    noise = log_uniform(random, 1e-4, 1.5e-3)
    x2 += noise * random.standard_t(random.uniform(2.5, 8), x2.shape)
    merit = 1.0 * (np.arange(rows) < inliers)
    _mislead(random, x1, x2, merit, (first, second))
    x1 += noise * random.normal(size=x1.shape)
    # The best-looking matches lie together, so they make poor samples.
    merit *= np.exp(random.uniform(0, 0.6) * _waves(random, x1, log_uniform(random, 2, 8)))
    views = [(1000 * x, np.diag([1000 * focal, 1000 * focal, 1])) for x, focal in zip((x1, x2), focals, strict=True)]
    (x1, K1), (x2, K2) = views[:: random.choice((-1, 1))]
    return x1, x2, K1, K2, qualities(random, merit)
