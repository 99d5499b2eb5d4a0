"""Scans on the command line: several kinds, depth images and alignment."""

import cv2
import laspy
import numpy as np
import plyfile
import pytest
from command_line import run
from rooms import room

import sigmafree as sf
from sigmafree.io import read_table

MOTION = sf.Rigid(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([20.0, -5.0, 1.0]))


@pytest.fixture(scope="module")
def scans():
    return [room(0, np.random.default_rng(k), 12_000, station=(k - 0.5, 0, 0)).points for k in (0, 1)]


def test_several_kinds_and_a_limit(tmp_path, scans):
    np.save(path := tmp_path / "room.npy", scans[0])
    listed = run("fit", "plane,sphere,cylinder", path, "--all", "--json").json
    assert {each["kind"] for each in listed} == {"Plane", "Sphere", "Cylinder"}
    assert len(run("fit", "plane", path, "--all", "--connected", "--max-models", "2", "--json").json) == 2
    assert "needs --all" in run("fit", "plane,sphere", path).err
    assert "--max-models needs --all" in run("fit", "plane", path, "--max-models", "2").err


def test_the_printed_plane_holds_in_map_coordinates(tmp_path, rng):
    x, y = rng.uniform(0, 30, (2, 3000))
    points = np.c_[x, y, rng.normal(0.11 * x - 0.07 * y, 0.003)] + [512_345.0, 5_401_234.0, 210.0]
    np.save(path := tmp_path / "slab.npy", points)
    lines = {line.split()[0]: line.split()[1:] for line in run("fit", "plane", path).out.splitlines()}
    normal, through = np.array(lines["normal"][::3], float), np.array(lines["through"], float)
    assert np.std((points - through) @ normal) < 0.0032
    assert abs(np.mean((points - through) @ normal)) < 0.0005


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
def test_a_depth_image_is_a_cloud(tmp_path, rng, suffix):
    rows = np.indices((120, 160))[0]
    depth = rng.normal(2000 / (1 + 0.5 * (rows - 60) / 150), 3).astype(np.uint16)
    depth[:30, :50], depth[-10:], depth[50, :] = 1000, 0, 65535
    path, kept = tmp_path / f"depth{suffix}", tmp_path / f"kept{suffix}"
    np.save(path, depth) if suffix == ".npy" else cv2.imwrite(str(path), depth)
    model = run("fit", "plane", path, "--camera", "150,150,80,60", "--inliers", kept, "--json").json["model"]
    np.testing.assert_allclose(np.divide(model["normal"], -model["offset"]) * 2000, [0, 0.5, 1], atol=2e-3)
    written = np.load(kept) if suffix == ".npy" else cv2.imread(str(kept), cv2.IMREAD_UNCHANGED)
    assert np.mean(written == np.where((depth == 1000) | (depth == 65535), 0, depth)) > 0.995


def test_what_is_no_depth_image_is_named(tmp_path):
    cv2.imwrite(str(path := tmp_path / "photo.png"), np.ones((20, 20, 3), np.uint8))
    assert "--camera" in run("fit", "plane", path).err
    assert "one channel" in run("fit", "plane", path, "--camera", "9,9,9,9").err


def save(path, points):
    """With normals along x and one more attribute."""
    names, columns = ["x", "y", "z", "nx", "ny", "nz", "intensity"], [*points.T, 1, 0, 0, np.arange(len(points))]
    records = np.rec.fromarrays(np.broadcast_arrays(*columns), [(name, "f4") for name in names])
    if path.suffix == ".ply":
        plyfile.PlyData([plyfile.PlyElement.describe(records, "vertex")]).write(path)
    elif path.suffix == ".csv":
        np.savetxt(path, records, "%.6f", ";", header=";".join(names), comments="")
        path.write_text(path.read_text().replace(".", ","))
    else:
        file = laspy.create()
        file.header.scales = [1e-4] * 3
        file.add_extra_dims([laspy.ExtraBytesParams(name, "f4") for name in names[3:6]])
        for name in names:
            setattr(file, name, records[name].astype(int if name == "intensity" else float))
        file.write(path)


@pytest.mark.parametrize(("given", "wanted"), [(".ply", ".ply"), (".csv", ".csv"), (".las", ".laz"), (".ply", ".xyz")])
def test_align_writes_the_moved_scan(tmp_path, scans, given, wanted):
    first, second, output = tmp_path / f"a{given}", tmp_path / "b.npy", tmp_path / f"out{wanted}"
    save(first, scans[0])
    np.save(second, MOTION.apply(scans[1]))
    before = first.read_bytes()
    assert run("align", first, second, "-o", output, "--plot", tmp_path / "both.png").code == 0
    assert first.read_bytes() == before
    table = read_table(output)
    np.testing.assert_allclose(table.numbers([0, 1, 2]), MOTION.apply(scans[0]), atol=5e-3)
    if wanted != ".xyz":
        rest = table.numbers(table.select(["nx", "ny", "nz", "intensity"]))
        np.testing.assert_allclose(rest, np.c_[np.tile([0, 1, 0], (len(rest), 1)), np.arange(len(rest))], atol=2e-3)


def test_align_writes_nothing_that_is_wrong(tmp_path, scans, rng):
    save(first := tmp_path / "a.ply", scans[0])
    np.save(noise := tmp_path / "noise.npy", rng.uniform(size=(2000, 3)))
    np.save(far := tmp_path / "far.npy", scans[1] + 5e6)
    assert run("align", first, noise, "-o", tmp_path / "out.ply").code == 1
    assert "too coarse" in run("align", first, far, "-o", tmp_path / "out.ply").err
    assert run("align", first, far, "-o", first).code == run("align", first, far, "-o", tmp_path / "out.las").code == 2
    assert not list(tmp_path.glob("out*"))
