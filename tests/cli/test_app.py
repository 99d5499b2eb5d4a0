import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from command_line import run
from skimage import data

from sigmafree.cli.warmup import kernels
from sigmafree.jit.cache import PACKAGE

H = np.array([[0.9, 0.1, 10], [-0.1, 0.95, 30], [1e-4, 0, 1]])


@pytest.fixture
def pair(tmp_path):
    image = data.astronaut()[::2, ::2]
    cv2.imwrite(tmp_path / "a.png", image)
    cv2.imwrite(tmp_path / "b.jpg", cv2.warpPerspective(image, H, (280, 260)))
    return tmp_path / "a.png", tmp_path / "b.jpg"


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from sigmafree.cli.app import app; app(['fit', '-h'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "--columns" in words
    assert not {"numpy", "numba", "rich", "pandas", "torch"} & set(words)


def test_the_demo_passes_its_own_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run("demo")
    assert done.code == 0
    assert 0.05 < float(re.search(r"sigma ([\d.]+)", done.out)[1]) < 0.5
    assert cv2.imread("sigmafree-demo.png").std() > 20


def test_warmup_knows_every_kernel():
    source = "\n".join(file.read_text("utf-8") for file in PACKAGE.rglob("*.py"))
    declared = re.findall(r"^@(?:kernel|stage|callback)\ndef (\w+)", source, re.MULTILINE)
    found = [kernel.function.__name__ for kernel in kernels()]
    assert len(declared) > 50
    assert all(found.count(name) >= declared.count(name) for name in declared)


def test_match_aligns_two_photographs(pair, tmp_path):
    aligned, matches = tmp_path / "aligned.png", tmp_path / "matches.csv"
    result = run("match", *pair, "--json", "--aligned", aligned, "--matches", matches).json
    corners = np.array([[[30.0, 30], [220, 30], [220, 220], [30, 220]]])
    found, true = (cv2.perspectiveTransform(corners, np.array(M)) for M in (result["model"]["matrix"], H))
    assert np.abs(found - true).max() < 0.5
    assert cv2.absdiff(cv2.imread(aligned), cv2.imread(pair[1])).mean() < 4
    assert np.loadtxt(matches, delimiter=",", skiprows=1)[:, -1].sum() == result["n_inliers"]
    assert run("fit", "homography", matches, "--quality", "quality").code == 0


def test_match_finds_the_pose_of_a_stereo_rig(tmp_path):
    paths = tmp_path / "left.png", tmp_path / "right.png"
    for path, image in zip(paths, data.stereo_motorcycle(), strict=False):
        cv2.imwrite(path, image)
    rig = "--camera", "994.978,311.193,254.877", "--camera", "994.978,342.279,254.877"
    model = run("match", *paths, "--model", "relative_pose", *rig, "--json").json["model"]
    assert np.allclose(model["t"], [-1, 0, 0], atol=0.03)
    assert np.allclose(model["R"], np.eye(3), atol=0.01)


def test_match_tells_unrelated_and_bad_images_apart(pair, tmp_path):
    cv2.imwrite(tmp_path / "other.png", data.coins())
    assert run("match", pair[0], tmp_path / "other.png", "--aligned", tmp_path / "no.png").code == 1
    assert not (tmp_path / "no.png").exists()
    assert "is an input" in run("match", *pair, "--aligned", pair[1]).err
    for whole in pair:
        (cut := tmp_path / f"cut{whole.suffix}").write_bytes(whole.read_bytes()[:8000])
        assert run("match", cut, pair[0])[::2] == (2, run("match", pair[0], cut).err)
