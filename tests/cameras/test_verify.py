import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import colmap_scenes
import numpy as np
import pycolmap
import pytest
from camera_scenes import FISHEYE, seen
from command_line import run
from scipy.spatial.transform import Rotation

from sigmafree.compat import colmap


@pytest.fixture
def folder(tmp_path):
    colmap_scenes.database(tmp_path / "in.db", 4, 100)
    return tmp_path


def geometries(path):
    with pycolmap.Database.open(path) as store:
        pairs, found = store.read_two_view_geometries()
    return dict(zip(map(pycolmap.pair_id_to_image_pair, pairs), found, strict=True))


@pytest.mark.parametrize(("calibrated", "config"), [(False, "UNCALIBRATED"), (True, "CALIBRATED")])
def test_the_mapper_reconstructs_from_our_database(tmp_path, calibrated, config):
    given, ours = tmp_path / "in.db", tmp_path / "out.db"
    right, before = colmap_scenes.database(given, 6, 120, calibrated=calibrated), given.read_bytes()
    assert run("verify", given, "-o", ours, "--json").json["configurations"] == {config: 15}
    assert given.read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"in.db", "out.db"}
    for pair, geometry in geometries(ours).items():
        assert len({*map(tuple, geometry.inlier_matches)} ^ {*map(tuple, right[pair])}) < 0.1 * len(right[pair])
        assert (geometry.E is not None, geometry.F is not None) == (calibrated, True)
    images, points, _ = colmap_scenes.reconstructed(ours)
    assert images == 6
    assert points >= 0.97 * 120


def test_planar_and_panoramic_pairs_are_kept(tmp_path, rng):
    camera = pycolmap.Camera(model="PINHOLE", width=1000, height=800, params=[900, 900, 500, 400])
    camera.has_prior_focal_length = True
    X, turn = np.c_[rng.uniform(-2, 2, (100, 2)), np.full(100, 6)], Rotation.from_rotvec([0.02, 0.1, 0])
    views = X, turn.apply(X), turn.apply(X) + [-1, 0, 0], rng.permutation(X)
    with pycolmap.Database.open(tmp_path / "in.db") as store:
        key = store.write_camera(camera)
        for k, points in enumerate(views, 1):
            store.write_image(pycolmap.Image(name=f"{k}.jpg", camera_id=key))
            store.write_keypoints(k, rng.normal(camera.img_from_cam(points), 0.3).astype(np.float32))
            if k > 1:
                store.write_matches(1, k, np.arange(100, dtype=np.uint32).repeat(2).reshape(-1, 2))
    counts = colmap.verify(tmp_path / "in.db", tmp_path / "out.db")
    assert counts == {"PANORAMIC": 1, "PLANAR": 1, "DEGENERATE": 1}
    for k in (2, 3):
        geometry = geometries(tmp_path / "out.db")[1, k]
        moved = np.c_[camera.img_from_cam(X), np.ones(100)] @ geometry.H.T
        assert len(geometry.inlier_matches) > 95
        np.testing.assert_allclose(moved[:, :2] / moved[:, 2:], camera.img_from_cam(views[k - 1]), atol=1)


def test_workers_give_the_same_database(folder, monkeypatch):
    colmap.verify(folder / "in.db", folder / "one.db", workers=1)
    monkeypatch.setattr(colmap, "WORTH_A_PROCESS", 1)
    monkeypatch.setattr(colmap, "CHUNK", 1)
    colmap.verify(folder / "in.db", folder / "two.db", workers=2)
    one, two = geometries(folder / "one.db"), geometries(folder / "two.db")
    assert len(one) == 6
    assert all(np.array_equal(one[pair].inlier_matches, two[pair].inlier_matches) for pair in one)


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_a_kill_leaves_the_old_output(folder, ending):
    (folder / "out.db").write_text("old")
    code = (
        "import signal; from sigmafree.cli import main; from sigmafree.compat import colmap;"
        f"colmap._geometry = lambda *_: signal.raise_signal(signal.{ending}); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "verify", folder / "in.db", "-o", folder / "out.db"])
    assert done.returncode == {"SIGKILL": -signal.SIGKILL, "SIGTERM": 128 + signal.SIGTERM}[ending]
    assert (folder / "out.db").read_text() == "old"
    assert ending == "SIGKILL" or {path.name for path in folder.iterdir()} == {"in.db", "out.db"}


def test_bad_input_is_refused_and_writes_nothing(folder):
    given, output = folder / "in.db", folder / "out.db"
    (folder / "text.db").write_text("no database" * 100)
    (folder / "empty.db").touch()
    assert "is an input" in run("verify", given, "-o", given).err
    assert "absent.db: No such file" in run("verify", folder / "absent.db", "-o", output).err
    assert "not a database" in run("verify", folder / "text.db", "-o", output).err
    assert "no COLMAP database" in run("verify", folder / "empty.db", "-o", output).err
    with closing(sqlite3.connect(given)) as store, store:
        store.execute("DELETE FROM keypoints WHERE image_id = 2")
    assert "a match names keypoint" in run("verify", given, "-o", output).err
    assert {path.name for path in folder.iterdir()} == {"in.db", "text.db", "empty.db"}


def test_a_geometry_with_no_raw_matches_is_kept(folder):
    colmap.verify(folder / "in.db", folder / "one.db")
    with pycolmap.Database.open(folder / "one.db") as store:
        store.delete_matches(1, 2)
    assert sum(colmap.verify(folder / "one.db", folder / "two.db").values()) == 5
    one, two = geometries(folder / "one.db"), geometries(folder / "two.db")
    assert len(two) == 6
    assert np.array_equal(one[1, 2].inlier_matches, two[1, 2].inlier_matches)


@pytest.mark.parametrize(("step", "config"), [(0, "PANORAMIC"), (1, "CALIBRATED")])
def test_a_turn_is_seen_through_a_fisheye_of_the_wrong_focal_length(rng, step, config):
    X = rng.uniform([-4, -4, 4], [4, 4, 9], (150, 3))
    moved = Rotation.from_rotvec([0.1, 0.2, 0]).apply(X) + [step, 0, 0]
    pair = colmap.Pair(*(seen(rng, FISHEYE, each, 0.3) for each in (X, moved)), (FISHEYE.zoomed(1.7),) * 2, True)
    assert colmap._geometry(pair, {"min_inliers": 15}).config == config
