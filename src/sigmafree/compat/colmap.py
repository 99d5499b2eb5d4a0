"""Geometric verification of a COLMAP database."""

import math
import os
import signal
import sqlite3
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from functools import lru_cache
from itertools import islice
from multiprocessing import get_context, parent_process
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sigmafree.api.views import RelativePose, Rotation, fit_two_view
from sigmafree.camera import Camera, as_camera
from sigmafree.checks import as_count
from sigmafree.core.rows import at_most
from sigmafree.extras import require
from sigmafree.fitting.options import checked
from sigmafree.fitting.relief import WITNESSES
from sigmafree.io.atomic import check_outputs, replacing
from sigmafree.jit.arrays import Array

MIN_INLIERS = 15  # COLMAP's mapper ignores a pair with fewer.
CHUNK, CHUNKS_PER_WORKER = 16, 3
WORTH_A_PROCESS = 200  # Pairs that take about as long as starting one.
KEPT_IMAGES = 1024
ZOOM_STEPS = 0.25 ** np.arange(1, 6)  # Of its log: from four times off a focal length, to a thousandth.
TABLES = {"cameras", "images", "keypoints", "matches"}


class Pair(NamedTuple):
    x1: Array
    x2: Array
    cameras: tuple[Camera, ...]  # None at all, unless both can be trusted or one is wide.
    guessed: bool = False  # Whether their focal lengths are only guesses.


class Geometry(NamedTuple):
    """What COLMAP stores of a pair, in a form that passes between processes."""

    config: str = "DEGENERATE"
    inliers: Any = slice(0)
    matrices: tuple[tuple[str, Array], ...] = ()


def _as_for_a_panorama(cameras: tuple[Camera, ...], x1: Array, x2: Array) -> list[Camera]:
    """With the one factor on both focal lengths at which the angles between these matches change the least."""

    def change(log_zoom: float) -> float:
        rays = (camera.zoomed(math.exp(log_zoom)).rays(x) for camera, x in zip(cameras, (x1, x2), strict=True))
        first, second = (np.linalg.norm(np.diff(each, axis=0), axis=1) for each in rays)
        return float(np.median(np.fmin(np.abs(first - second) / (first + second + 1e-300), 1.0)))

    best = 0.0
    for step in ZOOM_STEPS:
        best = min(best + step * np.arange(-4, 5), key=change)
    return [camera.zoomed(math.exp(best)) for camera in cameras]


def _geometry(pair: Pair, options: dict[str, Any]) -> Geometry:
    if len(pair.x1) < options["min_inliers"]:
        return Geometry()
    fit = fit_two_view(pair.x1, pair.x2, *pair.cameras, **options)
    if pair.guessed and isinstance(fit.model, RelativePose):  # Through the wrong lens, a turn looks like a step.
        rows = at_most(fit.inliers.nonzero()[0], WITNESSES)
        cameras = _as_for_a_panorama(pair.cameras, pair.x1[rows], pair.x2[rows])
        turned = fit_two_view(pair.x1, pair.x2, *cameras, **options)
        fit = turned if turned and isinstance(turned.model, Rotation) else fit
    if not fit and fit.alternative is None:  # Of two poses that tie, either has the right inliers.
        return Geometry()
    configs = {
        "Rotation": "PANORAMIC",
        "Homography": "PLANAR" if pair.cameras else "PLANAR_OR_PANORAMIC",
        "RelativePose": "CALIBRATED",
        "Fundamental": "UNCALIBRATED",
    }
    fields = ("RelativePose", "E", "essential"), ("Fundamental", "F", "matrix"), ("Homography", "H", "matrix")
    models = {kind: each.model for kind, each in fit.candidates.items() if each.model is not None}
    matrices = {name: getattr(models[kind], field) for kind, name, field in fields if kind in models}
    if (kind := type(fit.model).__name__) == "Rotation":
        K1, K2 = (camera.K if not camera.wide else np.eye(3) for camera in pair.cameras)
        matrices["H"] = K2 @ models[kind].R @ np.linalg.inv(K1)
    return Geometry(configs[kind], fit.inliers, tuple(matrices.items()))


def _geometries(pairs: list[Pair], options: dict[str, Any]) -> list[Geometry]:
    return [_geometry(pair, options) for pair in pairs]


def _end_with_the_parent() -> None:
    """A worker whose parent was killed would wait for work for ever. Ctrl-C is the parent's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(parent_process(),), daemon=True).start()


def _on_all_cores(pairs: Iterator[Pair], workers: int, options: dict[str, Any]) -> Iterator[Geometry]:
    """In order. The workers are not forked, as the progress bar and COLMAP have threads."""
    if workers < 2:
        yield from (_geometry(pair, options) for pair in pairs)
        return
    pending: deque[Future[list[Geometry]]] = deque()
    with ProcessPoolExecutor(workers, get_context("spawn"), _end_with_the_parent) as pool:
        while (chunk := list(islice(pairs, CHUNK))) or pending:
            if chunk:
                pending.append(pool.submit(_geometries, chunk, options))
            if not chunk or len(pending) >= CHUNKS_PER_WORKER * workers:
                yield from pending.popleft().result()


def _log_of(database: Path) -> Path:
    """SQLite keeps recent changes there while a database is open, or if its program crashed."""
    return database.with_name(f"{database.name}-wal")


def _copy(database: Path, draft: Path) -> None:
    """pycolmap writes to any database that it opens, so it gets only this copy."""
    source = database.resolve(strict=True)
    address = f"{source.as_uri()}?{'mode=ro' if _log_of(source).exists() else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as original, closing(sqlite3.connect(draft)) as copy:
            if missing := TABLES - {name for (name,) in original.execute("SELECT name FROM sqlite_master")}:
                raise ValueError(f"{database} is no COLMAP database: it has no table {min(missing)}")
            original.backup(copy)
    except sqlite3.Error as cause:
        raise ValueError(f"{database} cannot be copied as a COLMAP database: {cause}") from cause


def _pairs(store: Any, ids: list[tuple[int, int]]) -> Iterator[Pair]:
    images = {image.image_id: image for image in store.read_all_images()}
    given = {camera.camera_id: camera for camera in store.read_all_cameras()}
    cameras = {key: as_camera(camera, f"camera {key}") for key, camera in given.items()}

    @lru_cache(KEPT_IMAGES)
    def keypoints(image: int) -> Array:
        return np.array(store.read_keypoints(image)[:, :2])

    for pair in ids:
        if not all(image in images and images[image].camera_id in given for image in pair):
            raise ValueError(f"images {pair[0]} and {pair[1]} have matches, but one of them or its camera is missing")
        matches, keys = store.read_matches(*pair), [images[image].camera_id for image in pair]
        for image, rows in zip(pair, matches.T, strict=True):
            if rows.max(initial=0) >= len(keypoints(image)):
                raise ValueError(f"a match names keypoint {rows.max()} of {images[image].name}, which has fewer")
        # No fundamental matrix fits a wide lens, so its camera is used even if it is a guess.
        known, wide = all(given[key].has_prior_focal_length for key in keys), any(cameras[key].wide for key in keys)
        x1, x2 = (keypoints(image)[rows] for image, rows in zip(pair, matches.T, strict=True))
        yield Pair(x1, x2, tuple(cameras[key] for key in keys) * (known or wide), not known)


def _verify(store: Any, workers: int, progress: Callable[..., Iterable[Any]], options: dict[str, Any]) -> Counter[str]:
    pycolmap, counts = require("pycolmap", "colmap"), Counter[str]()
    ids = [pycolmap.pair_id_to_image_pair(pair) for pair in store.read_num_matches()[0]]
    found = _on_all_cores(_pairs(store, ids), min(workers, len(ids) // WORTH_A_PROCESS), options)
    with pycolmap.DatabaseTransaction(store):
        for pair, (config, inliers, matrices) in zip(progress(ids), found, strict=True):
            geometry = pycolmap.TwoViewGeometry(**dict(matrices), inlier_matches=store.read_matches(*pair)[inliers])
            geometry.config = getattr(pycolmap.TwoViewGeometryConfiguration, config)
            store.delete_two_view_geometry(*pair)
            store.write_two_view_geometry(*pair, geometry)
            counts[config] += 1
    return counts


def verify(
    database: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
    **options: Any,
) -> dict[str, int]:
    """Write a copy of a COLMAP database in which every matched pair has its two-view geometry, by `fit_two_view`.

    A pair with no raw matches keeps any geometry that it has.
    Returns how many pairs got each of COLMAP's configurations. `progress` wraps the list of pairs, as tqdm does.
    `options` are for each fit. With many pairs it starts `workers` processes, one a core by default, so a script must
    call it under `if __name__ == "__main__"`.
    """
    pycolmap, source, target = require("pycolmap", "colmap"), Path(database), Path(output)
    least = checked(options).min_inliers
    check_outputs([target], [source])
    if _log_of(target.resolve()).exists():
        raise ValueError(f"{target} is open in another program, or was left with its log {_log_of(target).name}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = cores if workers is None else as_count(workers, "workers")
    source.stat()  # Here its error names the input.
    with replacing(target) as draft:
        _copy(source, Path(draft.name))
        try:
            with pycolmap.Database.open(draft.name) as store:
                counts = _verify(
                    store, workers, progress, options | {"min_inliers": MIN_INLIERS if least is None else least}
                )
        except RuntimeError as cause:
            raise ValueError(f"{source} cannot be verified: {cause}") from cause
    return dict(counts)
