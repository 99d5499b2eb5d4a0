"""Problems with known answers, read from a data folder or generated, and the error of an answer.

A data folder has a subfolder for each task (`relative_pose` serves `fundamental` too), with one .npz for each scene.
Matches from learned matchers are in `learned/relative_pose`.
Problem i owns rows offsets[i]:offsets[i + 1] of the per-match arrays, and entry i of the others.
"""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import sigmafree as sf
from sigmafree import metrics

INPUTS = {
    "relative_pose": ("x1", "x2", "K1", "K2"),
    "fundamental": ("x1", "x2"),
    "homography": ("x1", "x2"),
    "absolute_pose": ("x", "X", "K"),
    "rigid": ("X1", "X2"),
}
# The error at which a problem stops adding to the AUC.
LIMITS = {"relative_pose": 5, "fundamental": 10, "homography": 5, "absolute_pose": 1, "rigid": 2}
PER_MATCH = {"x1", "x2", "x", "X", "X1", "X2", "quality", "labels", "size1", "size2", "angle1", "angle2"}
# Half A is the scenes whose names hold one of these, and half B the rest. No image is in both, whatever the task.
HALF_A = (
    "bark",
    "buddha",
    "castle",
    "entry",
    "fountain",
    "gold",
    "graf",
    "hololens",
    "homogr",
    "kitchen",
    "temple",
    "trees",
)
LEARNED = "learned_matchers"
SIZE = np.array([1200.0, 900.0])
K = np.array([[1000.0, 0, 600], [0, 1000, 450], [0, 0, 1]])


def read_scene(path):
    with np.load(path) as file:
        arrays = dict(file)
    offsets = arrays.pop("offsets")
    split = {name: np.split(a.astype(float), offsets[1:-1]) if name in PER_MATCH else a for name, a in arrays.items()}
    return [{name: a[i] for name, a in split.items()} | {"scene": path.stem} for i in range(len(offsets) - 1)]


def read(folder, task):
    paths = sorted((Path(folder) / task.replace("fundamental", "relative_pose")).glob("*.npz"))
    if not paths:
        raise SystemExit(f"{folder} holds no {task} problems")
    return [problem for path in paths for problem in read_scene(path)]


def project(points):
    return points[:, :2] / points[:, 2:] @ K[:2, :2] + K[:2, 2]


def generate(task, rng, rows=500, inlier_share=0.4, noise=0.5, quality=True):
    """A wavy surface, or a plane for a homography, seen from two places. `labels` marks the true matches."""
    pixels = rng.uniform(0, SIZE, (rows, 2))
    rays = np.c_[pixels, np.ones(rows)] @ np.linalg.inv(K).T
    normal = np.r_[rng.normal(0, 0.3, 2), 1] / 5
    waves = np.sin(rays @ rng.normal(0, 8, (3, 4))).mean(1)
    X = rays / (rays @ normal)[:, None] * (1 if task == "homography" else 1 + 0.4 * waves[:, None])
    R, t = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix(), rng.normal(0, [1, 0.5, 0.3])
    t /= np.linalg.norm(t)
    moved, labels = X @ R.T + t, rng.permutation(rows) < inlier_share * rows
    seen, moved = project(moved) + rng.normal(0, noise, (rows, 2)), moved + rng.normal(0, noise / 50, (rows, 3))
    for side in (seen, moved):
        side[~labels] = rng.uniform(side.min(0), side.max(0), (rows - labels.sum(), side.shape[1]))
    problem = {"x1": pixels + rng.normal(0, noise, (rows, 2)), "x2": seen, "x": seen, "X": X, "X1": X, "X2": moved}
    problem |= {"K": K, "K1": K, "K2": K, "R": R, "t": t, "H": K @ (R + np.outer(t, normal)) @ np.linalg.inv(K)}
    problem |= {"image_size1": SIZE, "image_size2": SIZE, "scene_scale": 5.0, "tolerance": noise / 12}
    problem |= {"labels": labels, "scene": "generated"}
    return problem | ({"quality": rng.normal(1.0 * labels)} if quality else {})


def load(folder, task, count=200, seed=0):
    """The folder's problems; with no folder, `count` generated ones of many sizes and inlier shares."""
    if folder is not None:
        return read(folder, task)
    rng = np.random.default_rng(seed)
    draws = zip(np.geomspace(100, 3000, count), rng.uniform(0.1, 0.8, count), rng.uniform(0.3, 1, count), strict=True)
    return [generate(task, rng, int(rows), share, noise) for rows, share, noise in draws]


def suite(folder, name, every=1):
    """The task and problems of one row of a table: a task's own, or relative poses from learned matchers."""
    if name == LEARNED:
        return "relative_pose", read(Path(folder) / "learned", "relative_pose")
    return name, load(folder, name)[:: every if name in ("relative_pose", "fundamental") else 1]


def available(folder, names):
    return [name for name in names if name != LEARNED or (folder and (Path(folder) / "learned").is_dir())]


def errors_of(task, answers, cases):
    with np.errstate(all="ignore"):
        return np.array([error(task, answer, p) for answer, p in zip(answers, cases, strict=True)])


def auc(task, errors):
    return 100 * metrics.auc(errors, LIMITS[task])


def is_in_half_a(p):
    return any(name in p["scene"] for name in HALF_A)


def halves(task, errors, cases):
    """The AUC on each half, as text."""
    first = np.array([is_in_half_a(p) for p in cases])
    return " / ".join(f"{auc(task, errors[half]):.1f}" if half.any() else "-" for half in (first, ~first))


def reordered(p, order):
    return {name: value[order] if name in PER_MATCH else value for name, value in p.items()}


def best_first(p):
    return reordered(p, np.argsort(-p["quality"], kind="stable")) if "quality" in p else p


def solved(task, p, **options):
    """Our answer, or None for a refusal."""
    fit = getattr(sf, f"fit_{task}")(*(p[name] for name in INPUTS[task]), quality=p.get("quality"), **options)
    return answer_of(fit.model) if fit else None


def error(task, answer, p):
    """`answer` is a matrix or (R, t), or None. Degrees for two views, pixels for H, percent of depth, tolerances."""
    if answer is None:
        return np.inf
    if task == "homography":
        grid = np.stack(np.meshgrid(*(np.linspace(0, side, 60) for side in p["image_size1"])), -1).reshape(-1, 2)
        true = np.c_[grid, np.ones(len(grid))] @ p["H"].T
        true = true[:, :2] / true[:, 2:]
        return metrics.transfer_error(answer, p["H"], grid[((true >= 0) & (true <= p["image_size2"])).all(1)])
    if task == "fundamental":
        return max(metrics.fundamental_pose_errors(answer, p["K1"], p["K2"], p["R"], p["t"]))
    R, t, true_t = answer[0], np.ravel(answer[1]), np.ravel(p["t"])
    if task == "rigid":
        return np.linalg.norm(p["X1"] @ (R - p["R"]).T + t - true_t, axis=1).mean() / p["tolerance"]
    if task == "relative_pose":
        return max(metrics.rotation_error(R, p["R"]), metrics.translation_error(t, true_t))
    return max(metrics.rotation_error(R, p["R"]), 100 * np.linalg.norm(t @ R - true_t @ p["R"]) / p["scene_scale"])


def answer_of(model):
    """One of our models in the form that `error` reads."""
    if model is None:
        return None
    return (model.R, model.t) if hasattr(model, "R") else model.matrix
