"""Runs the command line in this process, and makes small scenes for it."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import numpy as np
from scenes import DECLARED
from scenes import K as UNIT_K
from scenes import scene as generated
from scipy.spatial.transform import Rotation

from sigmafree.cli import main
from sigmafree.cli.models import class_of

K = np.array([[800.0, 0, 320], [0, 800, 240], [0, 0, 1]])
R, T = Rotation.from_rotvec([0.05, -0.2, 0.1]).as_matrix(), np.array([0.8, 0.0, 0.6])
NORMAL = np.array([0.0, 0.6, 0.8])


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, stdin=b""):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch("sys.argv", ["sigmafree", *map(str, arguments)]),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


def project(points):
    return points[:, :2] / points[:, 2:] * 800 + K[:2, 2]


def scene(name, rows=300, seed=0):
    """The arrays of a model's problem. The first 70% of the rows are inliers."""
    rng = np.random.default_rng(seed)
    if name.replace("-", "_") in DECLARED:
        case = generated(name.replace("-", "_"), rng, rows * 7 // 10, rows - rows * 7 // 10)
        in_pixels = np.linalg.solve(UNIT_K.T, K.T)[:, :2]
        arrays = [array[np.argsort(~case.labels, kind="stable")] for array in case.arrays]
        return [np.c_[array, np.ones(rows)] @ in_pixels for array in arrays] if case.cameras else arrays
    cube, angle = rng.uniform(-2, 2, (rows, 3)), rng.uniform(0, 7, rows)
    ring, flat = np.c_[np.cos(angle), np.sin(angle)], cube - np.outer(cube @ NORMAL, NORMAL)
    world = (flat if name == "homography" else cube) + [0, 0, 7]
    moved = world @ R.T + T
    arrays = {
        "line": [np.c_[cube[:, 0], 0.5 * cube[:, 0] + 1]],
        "plane": [flat + NORMAL],
        "circle": [2 * ring + 1],
        "sphere": [2 * cube / np.linalg.norm(cube, axis=1, keepdims=True) + 1],
        "cylinder": [np.c_[2 * ring, cube[:, 0]]],
        "linear": [cube[:, :2], cube[:, :2] @ [[2], [-1]] + 3],
        "rigid": [world, moved],
        "similarity": [world, 2 * moved],
        "affine": [project(world), project(world) @ R[:2, :2] + 20],
        "absolute-pose": [project(moved), world],
    }.get(name, [project(world), project(moved)])
    target = arrays[0 if name == "absolute-pose" else -1]
    low, high, first = target.min(0), target.max(0), rows * 7 // 10
    target += rng.normal(0, 1e-3 * (high - low).max(), target.shape)
    target[first:] = rng.uniform(low, high, target[first:].shape)
    return arrays


def cameras(name):
    return [K] * len(class_of(name).cameras)


def save_csv(path, *arrays, header=""):
    np.savetxt(path, np.hstack(arrays), delimiter=",", header=header, comments="")
    return path
