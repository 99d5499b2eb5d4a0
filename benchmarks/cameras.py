"""The figures of docs/cameras.md.

    python benchmarks/cameras.py focal --data FOLDER      unknown focal lengths
    python benchmarks/cameras.py two-view --data FOLDER   the kinds that fit_two_view names
    python benchmarks/cameras.py rigs --data FOLDER       beside PoseLib, which must be installed
    python benchmarks/cameras.py gravity --data FOLDER
    python benchmarks/cameras.py mapper                   COLMAP's mapper after each verification

benchmarks/problems.py describes the folder. A fit that is not OK counts as unsolved. Times are CPU milliseconds.
"""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import problems

import sigmafree as sf

HARD = 0.15  # The share of true matches under which a problem is hard.


def timed(call, cases):
    """The answers, and their mean time after a few calls that load the kernels."""
    for case in cases[:: len(cases) // 10 + 1]:
        call(case)
    start = time.process_time()
    answers = [call(case) for case in cases]
    return answers, 1000 * (time.process_time() - start) / len(cases)


def fitted(task, p, **options):
    fit = getattr(sf, f"fit_{task}")(*(p[name] for name in problems.INPUTS[task]), quality=p.get("quality"), **options)
    return problems.answer_of(fit.model) if fit else None


def row(label, task, call, cases, limit):
    answers, ms = timed(call, cases)
    errors = np.nan_to_num([problems.error(task, answer, p) for answer, p in zip(answers, cases, strict=True)], nan=1e9)
    print(f"| {label} | {len(cases):,} | {100 * np.clip(1 - errors / limit, 0, 1).mean():.1f} | {ms:.2f} |", flush=True)


def guessed(p):
    """With square pixels, and each focal length replaced by the usual guess."""
    p = dict(p)
    for side in ("1", "2") if "K1" in p else ("",):
        K, focal = p["K" + side], sf.Camera.guess(*p["image_size" + side]).focal
        p["x" + side] = (p["x" + side] - K[:2, 2]) * [1, K[0, 0] / K[1, 1]] + K[:2, 2]
        p["K" + side] = np.array([[focal, 0, K[0, 2]], [0, focal, K[1, 2]], [0, 0, 1]])
    return p


def trust(task, estimate, guesses, cases):
    """Of the fits that are OK with no reason: the first focal length's error, and that over its standard error."""
    side, errors = "1" * (task == "relative_pose"), []
    for guess, p in zip(guesses, cases, strict=True):
        arrays = (guess[name] for name in problems.INPUTS[task])
        fit = getattr(sf, f"fit_{task}")(*arrays, quality=p.get("quality"), estimate=estimate)
        if fit and not fit.reason:
            error = abs(getattr(fit.model, "focal" + side) - p["K" + side][0, 0])
            errors.append((error / p["K" + side][0, 0], error / fit.standard_errors["focal" + side]))
    share, scores = np.transpose(errors)
    cells = f"{np.median(share):.1%} | {np.mean(share > 0.3):.0%} | {np.mean(scores > 3):.0%}"
    print(f"| {task}, focal lengths that are fixed | {len(share):,} | {cells} |", flush=True)


def focal(read):
    pairs = read("relative_pose")
    alike = [p for p in pairs if np.allclose(p["K1"], p["K2"]) and np.array_equal(p["image_size1"], p["image_size2"])]
    for task, estimate, cases, limit in (
        ("relative_pose", "focal", pairs, 10),
        ("relative_pose", "shared_focal", alike, 10),
        ("absolute_pose", "focal", read("absolute_pose"), 5),
    ):
        guesses = [guessed(p) for p in cases]
        row(f"{task}, the guess as it is", task, partial(fitted, task), guesses, limit)
        row(f"{task}, {estimate}", task, partial(fitted, task, estimate=estimate), guesses, limit)
        row(f"{task}, the true cameras", task, partial(fitted, task), cases, limit)
        trust(task, estimate, guesses, cases)


def two_view(read):
    def kind(p, cameras):
        fit = sf.fit_two_view(p["x1"], p["x2"], *(p[name] for name in cameras), quality=p.get("quality"))
        return "none" if fit.model is None else type(fit.model).__name__ + ", not OK" * (not fit)

    for task, cameras in (("relative_pose", ("K1", "K2")), ("relative_pose", ()), ("homography", ())):
        cases, kinds, ms, alone = read(task), [], 0.0, 0.0
        for part in np.array_split(
            np.array(cases), min(len(cases), 20)
        ):  # In turn, so that both meet the same load on the machine.
            named, taken = timed(partial(kind, cameras=cameras), part)
            kinds, ms = kinds + named, ms + taken * len(part) / len(cases)
            alone += timed(partial(fitted, "fundamental"), part)[1] * len(part) / len(cases)
        print(f"{task}, {len(cameras)} cameras: {dict(Counter(kinds))}, {ms:.2f} ms, {ms / alone:.2f} times F's")


def rigs_of(cases, rng):
    """Each image with one or two others of its scene, fixed by their true poses. The rig's frame is the first's."""
    for _, scene in groupby(cases, lambda p: p["scene"]):
        scene = list(scene)
        for first in scene:
            others = {p["t"].tobytes(): p for p in rng.permutation(scene) if not np.array_equal(p["t"], first["t"])}
            if len(views := [first, *others.values()][: rng.integers(2, 4)]) > 1:
                turns = [p["R"] @ first["R"].T for p in views]
                rig = [(R, np.ravel(p["t"] - R @ first["t"])) for R, p in zip(turns, views, strict=True)]
                rows = {name: np.concatenate([p[name] for p in views]) for name in ("x", "X", "quality")}
                index = np.repeat(np.arange(len(views)), [len(p["x"]) for p in views])
                yield first | rows | {"index": index, "views": views, "rig": rig}


def rigs(read):
    import poselib

    def ours(p, quality):
        cameras = [view["K"] for view in p["views"]]
        fit = sf.fit_rig_pose(p["x"], p["X"], p["index"], cameras, p["rig"], quality=p["quality"] if quality else None)
        return problems.answer_of(fit.model) if fit else None

    def theirs(p, threshold):
        poses, params = [poselib.CameraPose() for _ in p["rig"]], [view["K"].flat[[0, 4, 2, 5]] for view in p["views"]]
        for pose, (R, t) in zip(poses, p["rig"], strict=True):
            pose.R, pose.t = R, t
        cameras = [{"model": "PINHOLE", "width": 0, "height": 0, "params": list(each)} for each in params]
        rows = ([view[name] for view in p["views"]] for name in ("x", "X"))
        options = {"max_reproj_error": threshold, "max_iterations": 10_000}
        pose, _ = poselib.estimate_generalized_absolute_pose(*rows, poses, cameras, options)
        return pose.R, pose.t

    cases = list(rigs_of(read("absolute_pose"), np.random.default_rng(0)))
    row("sigmafree", "absolute_pose", partial(ours, quality=True), cases, 1)
    row("sigmafree, no qualities", "absolute_pose", partial(ours, quality=False), cases, 1)
    for threshold in (1, 1.5, 2, 3, 4, 6):
        row(f"PoseLib, {threshold} px", "absolute_pose", partial(theirs, threshold=threshold), cases, 1)


def gravity(read):
    def upright(task, p, error):
        vertical = p["R"] @ p["vertical"] + np.radians(error) * p["tilt"]
        pair = (p["vertical"], vertical) if task == "relative_pose" else (vertical, p["vertical"])
        return fitted(task, p, gravity=pair)

    rng = np.random.default_rng(0)
    for task, kind in (("relative_pose", sf.RelativePose), ("absolute_pose", sf.AbsolutePose)):
        cases, limit = [], problems.LIMITS[task]
        for p in read(task):
            if np.mean(kind(p["R"], p["t"]).residuals(*(p[name] for name in problems.INPUTS[task])) < 2) < HARD:
                # The data have no vertical, so the first frame's y axis stands for it.
                cases.append(p | {"vertical": np.array([0.0, 1.0, 0.0]), "tilt": rng.normal(0, 0.5**0.5, 3)})
        row(f"{task}, no gravity", task, partial(fitted, task), cases, limit)
        for error in (0, 0.3, 1):
            row(f"{task}, gravity off by {error} degrees", task, partial(upright, task, error=error), cases, limit)


def mapper(_):
    import colmap_scenes
    import pycolmap

    from sigmafree.compat.colmap import verify

    pycolmap.logging.minloglevel = 2
    for calibrated, noise, wrong in ((False, 0.5, 0.4), (True, 0.5, 0.4), (False, 1.0, 0.6), (True, 1.0, 0.6)):
        with tempfile.TemporaryDirectory() as folder:
            given, ours, theirs = (Path(folder, f"{name}.db") for name in ("given", "ours", "theirs"))
            colmap_scenes.database(given, 15, 300, noise, wrong, calibrated)
            shutil.copy(given, theirs)
            verify(given, ours)
            pycolmap.geometric_verification(theirs)
            found = " | ".join("{} | {} | {:.2f}".format(*colmap_scenes.reconstructed(path)) for path in (ours, theirs))
            print(f"| {calibrated} | {noise} | {wrong:.0%} | {found} |", flush=True)


if __name__ == "__main__":
    studies = {"focal": focal, "two-view": two_view, "rigs": rigs, "gravity": gravity, "mapper": mapper}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every n-th problem")
    arguments = parser.parse_args()
    if arguments.data is None and arguments.study != "mapper":
        parser.error(f"{arguments.study} needs --data")
    studies[arguments.study](lambda task: problems.read(arguments.data, task)[:: arguments.every])
