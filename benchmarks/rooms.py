"""Simulated scans of a furnished room, in which every point's surface is known."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import sigmafree as sf

HALF = np.array([3.0, 2.4, 1.3])  # Of the room, in metres.
STEPS = 48


class Room(NamedTuple):
    points: np.ndarray
    labels: np.ndarray  # -1 for strays and for a bush.
    kinds: np.ndarray  # Each label's model.


def box(center, half, turn):
    """As a function from points to their distance from it, and to the face that is nearest."""

    def field(points):
        local = (points - center) @ turn
        beyond = np.abs(local) - half
        axis = beyond.argmax(1)
        return beyond.max(1), 2 * axis + (local[np.arange(len(local)), axis] > 0)

    return field


def round_body(center, radius, axes):
    return lambda points: (np.linalg.norm((points - center)[:, :axes], axis=1) - radius, np.zeros(len(points), int))


def furniture(rng):
    """Boxes, a ball and a pillar, around the middle of the floor."""
    angles = rng.permutation(6) * np.pi / 3 + rng.uniform(-0.2, 0.2, 6)
    places, things = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(1.5, 1.9, (6, 1)), []
    for place in places[:4]:
        half, turn = rng.uniform(0.2, 0.45, 3), Rotation.from_rotvec([0, 0, rng.uniform(0, 3)]).as_matrix()
        things.append((sf.Plane, box(np.r_[place, half[2] - HALF[2]], half, turn)))
    ball, pillar = round_body(np.r_[places[4], 0.35 - HALF[2]], 0.35, 3), round_body(np.r_[places[5], 0], 0.2, 2)
    return [*things, (sf.Sphere, ball), (sf.Cylinder, pillar)]


def room(layout, rng, size=60_000, noise=0.004, warp=0.0, station=(0.0, 0.0, 0.0)):
    """A scan from one station. With a `warp` its noise grows with the range squared, as a depth camera's does."""
    things, walls = furniture(np.random.default_rng(layout)), box(np.zeros(3), HALF, np.eye(3))
    rays = rng.normal(size=(size, 3)) * [1, 1, 0.5]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    ranges, gaps, labels, going = np.zeros(size), np.zeros(size), np.zeros(size, int), np.arange(size)
    for _ in range(STEPS):  # No surface is nearer than the least distance, so each ray can advance by that.
        points = station + rays[going] * ranges[going, None]
        distances, faces = np.swapaxes([field(points) for field in (walls, *(each for _, each in things))], 0, 1)
        nearest = np.abs(distances).argmin(0), np.arange(len(going))
        gaps[going], labels[going] = np.abs(distances[nearest]), 6 * nearest[0] + faces[nearest]
        ranges[going] += gaps[going]
        going = going[gaps[going] > noise / 20]
    growth = (ranges / 2) ** 2 if warp else 1.0
    ranges += growth * (noise * rng.normal(size=size) + warp * np.sin(rays @ rng.normal(0, 4, 3)))
    bush = (rays @ [0.6, 0.8, 0.0] > 0.985) & (rng.random(size) < 0.5)
    stray = rng.random(size) < 0.01
    ranges = np.where(bush, rng.uniform(0.9, 1.3, size), ranges * np.where(stray, rng.uniform(0.2, 1, size), 1))
    arrived = gaps < noise / 4
    kinds = np.repeat([sf.Plane, *(kind for kind, _ in things)], 6)
    return Room((rays * ranges[:, None] + station)[arrived], np.where(bush | stray, -1, labels)[arrived], kinds)


def panoptic_quality(scan, masks, kinds):
    """The overlaps of matched segments, over the matched and half the missed and spurious (Kirillov and others 2019).

    Segments with under 1/200 of the points are not counted.
    """
    least, sizes = len(scan.labels) / 200, np.bincount(scan.labels + 1, minlength=len(scan.kinds) + 1)[1:]
    sought = np.isin(scan.kinds, kinds)
    shared = np.array([np.bincount(scan.labels[mask] + 1, minlength=len(sizes) + 1)[1:] for mask in masks])
    found = np.array([mask.sum() for mask in masks])
    overlaps = sought * shared / np.maximum(sizes + found[:, None] - shared, 1)
    best = overlaps.max(0)[sought & (sizes >= least)]
    spurious = np.count_nonzero((overlaps.max(1) <= 0.5) & (found >= least))
    return best[best > 0.5].sum() / (np.sum(best > 0.5) + (np.sum(best <= 0.5) + spurious) / 2)
