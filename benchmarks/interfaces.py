"""Time every model through Python, the drop-in calls, the batch and the command line, beside a peer.

Scenes have 30% outliers. Each peer is told a threshold of three sigma; we are told nothing. Prints Markdown,
and draws a plot.
"""

import argparse
import operator
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from functools import partial
from pathlib import Path

import camera_scenes
import cv2
import laspy
import matplotlib.pyplot as plt
import numpy as np
import plyfile
import pypcd4
from scenes import FORMULA, NAMES, K, keywords_of, scene
from scipy.optimize import least_squares
from skimage import measure, transform
from sklearn.linear_model import RANSACRegressor

import sigmafree as sf
from sigmafree.batch import fit_batch
from sigmafree.cli import FOUND, NOT_FOUND
from sigmafree.compat import cv2 as drop_in
from sigmafree.compat.sklearn import RobustRegressor

NOISE = 1e-3
CUT = 3 * NOISE
CONFIDENCE = 0.999
# Each takes a module with OpenCV's names, a threshold or None, and the arrays. It returns the inliers.
OPENCV = {
    "homography": lambda cv, cut, a, b: cv.findHomography(a, b, cv.RANSAC, cut)[1],
    "fundamental": lambda cv, cut, a, b: cv.findFundamentalMat(a, b, cv.FM_RANSAC, cut)[1],
    "relative_pose": lambda cv, cut, a, b: cv.findEssentialMat(a, b, K, cv.RANSAC, threshold=cut)[1],
    "absolute_pose": lambda cv, cut, x, X: cv.solvePnPRansac(X, x, K, None, reprojectionError=cut)[3],
    "affine": lambda cv, cut, a, b: cv.estimateAffine2D(a, b, ransacReprojThreshold=cut)[1],
    "similarity_2d": lambda cv, cut, a, b: cv.estimateAffinePartial2D(a, b, ransacReprojThreshold=cut)[1],
}
SKIMAGE = {
    "line": (measure.LineModelND, 2),
    "line_3d": (measure.LineModelND, 2),
    "rigid_2d": (transform.EuclideanTransform, 2),
    "circle": (measure.CircleModel, 3),
    "ellipse": (measure.EllipseModel, 5),
    "similarity": (transform.SimilarityTransform, 3),
    "rigid": (transform.EuclideanTransform, 3),
}
OPTIONS = {"polynomial": ["--degree", 3], "curve": ["--formula", FORMULA, "--start", "a=1,tau=0.5,c=0.1"]}
INTERFACES = {"Python": "C3", "Drop-in": "C1", "Batch": "C2", "Command line": "C7"}
POSED = {"rig_pose": "rig pinhole", "point": "point pinhole"}  # They take lists of poses, so no command fits them.
MOST_VIEWS = 10_000  # Of one point.
MODELS = [*OPENCV, *SKIMAGE, *(name for name in NAMES if name not in OPENCV | SKIMAGE), *POSED]


def with_skimage(kind, sample_size, *arrays):
    data = arrays if len(arrays) > 1 else arrays[0]
    return measure.ransac(data, kind, sample_size, CUT, stop_probability=CONFIDENCE, rng=0)[1]


def with_open3d(points):
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    return np.array(cloud.segment_plane(CUT, 3, 1000, CONFIDENCE)[1], np.int32)


def with_scipy(x, y):
    def errors(p):
        return p[0] * np.exp(-np.ravel(x) / p[1]) + p[2] - np.ravel(y)

    return np.abs(least_squares(errors, keywords_of("curve")["p0"], loss="cauchy", f_scale=NOISE).fun) < CUT


def for_colmap(each):
    """Its call on one scene, with the poses and cameras already in its own types."""
    import pycolmap

    K, cut = camera_scenes.GUESS.K, 3 * each.sigma
    camera = pycolmap.Camera(model="PINHOLE", width=1000, height=800, params=K.flat[[0, 4, 2, 5]])
    settings = pycolmap.RANSACOptions(max_error=cut, confidence=CONFIDENCE, min_num_trials=0, random_seed=0)
    if isinstance(each.truth, sf.Point):
        x, poses = each.arguments[0], [pycolmap.Rigid3d(pose) for pose in each.arguments[1]]
        options = pycolmap.EstimateTriangulationOptions(residual_type="REPROJECTION_ERROR", ransac=settings)
        return lambda: pycolmap.estimate_triangulation(x, poses, [camera] * len(x), options)["inliers"]
    x, X, index = each.arguments[:3]
    rig = [pycolmap.Rigid3d(np.c_[view.R, view.t]) for view in each.truth.rig]
    call = partial(
        pycolmap.estimate_generalized_absolute_pose, x, X, index.tolist(), rig, [camera] * len(rig), settings
    )
    return lambda: call()["inlier_mask"]


def rivals(name):
    """Our drop-in call, the peer's name and the peer's call. Any may be None."""
    if name in OPENCV:
        return partial(OPENCV[name], drop_in, None), "OpenCV", partial(OPENCV[name], cv2, CUT)
    if name in SKIMAGE:
        return None, "scikit-image", partial(with_skimage, *SKIMAGE[name])
    if name == "linear":
        peer = RANSACRegressor(residual_threshold=CUT, stop_probability=CONFIDENCE, random_state=0)
        return RobustRegressor().fit, "scikit-learn", lambda X, y: peer.fit(X, y).inlier_mask_
    if name == "polynomial":
        peer = RANSACRegressor(residual_threshold=CUT, stop_probability=CONFIDENCE, random_state=0)
        return None, "scikit-learn", lambda x, y: peer.fit(np.vander(np.ravel(x), 4)[:, :3], y).inlier_mask_
    if name == "curve":
        return None, "SciPy", with_scipy
    if name == "rotation":
        return None, "OpenCV", partial(OPENCV["homography"], cv2, CUT)
    return (None, "Open3D", with_open3d) if name == "plane" else (None, None, None)


def seconds(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def mean_time(call, problems):
    """The mean time over the problems, and the results. One untimed call first loads what this size needs."""
    call(*problems[0])
    times, results = zip(*(seconds(call, *problem) for problem in problems), strict=True)
    return statistics.mean(times), results


def agreement(found, labels):
    """The share of rows on the right side, for a mask or OpenCV's indices."""
    found = np.zeros(len(labels), bool) if found is None else np.ravel(found)
    return np.mean((np.isin(np.arange(len(labels)), found) if found.dtype == np.int32 else found > 0) == labels)


def command(*arguments):
    line = [sys.executable, "-m", "sigmafree", *map(str, arguments)]
    time, done = seconds(partial(subprocess.run, line, stdout=subprocess.DEVNULL))
    if done.returncode not in (FOUND, NOT_FOUND):
        raise SystemExit(f"{' '.join(line)} failed")
    return time


def batch_time(model, problems, workers=None, **keywords):
    return seconds(deque, fit_batch(model, problems, workers=workers, **keywords), 0)[0] / len(problems)


def shown(time):
    return "" if time is None else f"{float(f'{1000 * time:.3g}'):,g}"


def table(title, heading, rows):
    print(f"\n{title}\n\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def scenes_of(name, rows, count):
    rng = np.random.default_rng(rows)
    make = partial(camera_scenes.scene, POSED[name]) if name in POSED else partial(scene, name, noise=NOISE)
    return [make(rng, rows * 7 // 10, rows - rows * 7 // 10) for _ in range(count)]


def timed_row(name, scenes, problems, keywords, curves, drop_in_time=None, command_time=None, peer=None):
    """`peer` is its name, its mean time and its inliers."""
    model = type(scenes[0].truth)
    python, fits = mean_time(partial(sf.fit, model, **keywords), problems)
    batch = batch_time(model, problems * max(2, round(0.4 / (python * len(problems)))), **keywords)
    times = [python, drop_in_time, batch, command_time]
    for label, taken in zip(INTERFACES, times, strict=True):
        curves[name][label].append(taken)

    def right(masks):
        return f"{np.mean([agreement(mask, each.labels) for mask, each in zip(masks, scenes, strict=True)]):.1%}"

    row = [name.replace("_", " "), f"{len(scenes[0].labels):,}", *map(shown, times), right([f.inliers for f in fits])]
    if peer is None:
        return [*row, *[""] * 5]
    peer_name, theirs, masks = peer
    curves[name][peer_name].append(theirs)
    return [*row, peer_name, shown(theirs), right(masks), f"{theirs / python:.1f}", f"{theirs / batch:.1f}"]


def model_row(name, rows, folder, curves):
    scenes = scenes_of(name, rows, max(1, min(30, 50_000 // rows)))
    if name in POSED:
        peer = "COLMAP", *mean_time(operator.call, [[for_colmap(each)] for each in scenes])
        return timed_row(name, scenes, [each.arguments for each in scenes], {}, curves, peer=peer)
    cameras, arrays, (ours, peer_name, call) = scenes[0].cameras, [each.arrays for each in scenes], rivals(name)
    np.save(folder / "rows.npy", np.column_stack(arrays[0]))
    np.savetxt(folder / "K.txt", K)
    own = ["--camera", folder / "K.txt"] if cameras else OPTIONS.get(name, [])
    others = ours and mean_time(ours, arrays)[0], command("fit", re.sub("_[23]d", "", name), folder / "rows.npy", *own)
    slow = name == "ellipse" and rows > 1000  # scikit-image takes 2 ms for each of its rows.
    peer = None if call is None or slow else (peer_name, *mean_time(call, arrays))
    return timed_row(name, scenes, [(*each, *cameras) for each in arrays], scenes[0].keywords, curves, *others, peer)


def draw(curves, sizes, path):
    shape = -(-len(curves) // 4), 4
    figure, axes = plt.subplots(*shape, figsize=(12, 2.4 * shape[0]), sharey=True, layout="constrained", squeeze=False)
    for panel, (name, lines) in zip(axes.flat, curves.items(), strict=False):
        for label, times in lines.items():
            if None not in times:
                panel.loglog(
                    sizes[: len(times)],
                    1000 * np.array(times),
                    "o-",
                    label=label,
                    color=INTERFACES.get(label, "C0"),
                    ms=3,
                )
        panel.set_title(f"{name.replace('_', ' ')}{''.join(f', beside {peer}' for peer in lines.keys() - INTERFACES)}")
    for panel in axes.flat[len(curves) :]:
        panel.remove()
    colours = INTERFACES | {"The peer": "C0"}
    handles = [plt.Line2D([], [], color=colour, label=label) for label, colour in colours.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    figure.supxlabel("rows")
    figure.supylabel("ms a problem")
    figure.savefig(path, dpi=80)


def scaling_row(rows):
    problems = [each.arrays for each in scenes_of("homography", rows, max(2, min(200, 400_000 // rows)))]
    batch_time(sf.Homography, problems, 1)
    problems *= max(1, round(1.5 / (batch_time(sf.Homography, problems, 1) * len(problems))))
    one, two = np.min([[batch_time(sf.Homography, problems, workers) for workers in (1, 2)] for _ in range(2)], axis=0)
    return [f"{rows:,}", f"{len(problems):,}", shown(one), shown(two), f"{one / two:.2f}"]


def write_cloud(path, points):
    if path.suffix == ".csv":
        np.savetxt(path, points, "%.6f", ",", header="x,y,z", comments="")
    elif path.suffix == ".ply":
        plyfile.PlyData([plyfile.PlyElement.describe(np.rec.fromarrays(points.T, names="x,y,z"), "vertex")]).write(path)
    elif path.suffix == ".pcd":
        pypcd4.PointCloud.from_xyz_points(points).save(path, pypcd4.Encoding.BINARY_COMPRESSED)
    else:
        file = laspy.create()
        file.header.scales = [1e-6] * 3
        file.x, file.y, file.z = points.T
        file.write(path)


def format_row(suffix, sizes, folder):
    times, path = [], folder / f"cloud.{suffix}"
    for rows in sizes:
        write_cloud(path, *scenes_of("plane", rows, 1)[0].arrays)
        times.append(command("fit", "plane", path, "--inliers", path.with_stem("inliers")))
    return [suffix, *map(shown, times)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--parts", nargs="+", choices=(parts := ["models", "files", "scaling"]), default=parts)
    parser.add_argument("--plot", type=Path, default=Path("interfaces.png"))
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        # An installed package has its bytecode, whatever this shell says.
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path(name) / "bytecode"))
        folder = Path(name)
        command("warmup")
        print(f"`sigmafree --help`: {shown(statistics.median(command('--help') for _ in range(5)))} ms")
        if "scaling" in asked.parts:
            heading = "Rows", "Problems", "One core", "Two cores", "Speed-up"
            table("Homographies in a batch, ms a problem:", heading, map(scaling_row, (100, 1000, 10_000, 100_000)))
        if "models" in asked.parts:
            ours, curves = ("Model", "Rows", *INTERFACES, "Rows right"), defaultdict(lambda: defaultdict(list))
            cases = [
                (model, size) for model in asked.models for size in asked.rows if model != "point" or size <= MOST_VIEWS
            ]
            rows = (model_row(*case, folder, curves) for case in cases)
            table(
                "Milliseconds a problem:",
                (*ours, "Peer", "Its time", "Its rows right", "Peer / Python", "/ Batch"),
                rows,
            )
            draw(curves, asked.rows, asked.plot)
        if "files" in asked.parts:
            rows = (format_row(suffix, asked.rows, folder) for suffix in ("csv", "ply", "pcd", "laz"))
            heading = "Format", *(f"{size:,} rows" for size in asked.rows)
            table("`sigmafree fit plane FILE --inliers OUT`, ms from start to exit:", heading, rows)


if __name__ == "__main__":
    main()
