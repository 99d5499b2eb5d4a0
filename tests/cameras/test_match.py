"""Where `sigmafree match` gets its cameras, and its choice of a model."""

import cv2
import numpy as np
import pytest
from command_line import run
from PIL import Image
from scipy.spatial.transform import Rotation
from skimage import data

import sigmafree as sf
from sigmafree.io import images

FOCAL = 50 / images.FULL_FRAME * np.hypot(256, 256)


def save(path, pixels, tags):
    exif = Image.Exif()
    exif.get_ifd(images.EXIF).update(tags)
    Image.fromarray(pixels).save(path, exif=exif, quality=95)
    return path


def panorama(folder, tags):
    first, K = data.astronaut()[::2, ::2], np.array([[FOCAL, 0, 127.5], [0, FOCAL, 127.5], [0, 0, 1]])
    H = K @ Rotation.from_rotvec([0.03, 0.15, 0]).as_matrix() @ np.linalg.inv(K)
    return save(folder / "a.jpg", first, tags), save(folder / "b.jpg", cv2.warpPerspective(first, H, (256, 256)), tags)


@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({images.FOCAL_35: 28}, 28 / 36 * 300),
        (
            {
                images.FOCAL: 18.0,
                images.DENSITY: 250.0,
                images.DENSITY_UNIT: 4,
                images.WIDTH: 6000,
                images.HEIGHT: 4000,
            },
            225,
        ),
        ({images.FOCAL_35: 28, images.WIDTH: 4000, images.HEIGHT: 4000}, None),
        ({images.FOCAL: 18.0}, None),
        ({images.FOCAL_35: 0, images.FOCAL: 0.0, images.DENSITY: 0.0}, None),
        ({}, None),
    ],
)
def test_the_focal_length_in_exif(tmp_path, tags, focal):
    assert images.exif_focal(save(tmp_path / "a.jpg", np.zeros((200, 300), np.uint8), tags)) == pytest.approx(focal)


def test_match_takes_exif_and_chooses_the_model(tmp_path):
    pair = panorama(tmp_path, {images.FOCAL_35: 50})
    result = run("match", *pair, "--model", "auto", "--json", "--aligned", tmp_path / "c.png").json
    assert result["kind"] == "Rotation"
    assert result["model"]["camera1"]["K"][0][0] == pytest.approx(FOCAL)
    assert cv2.absdiff(cv2.imread(tmp_path / "c.png"), cv2.imread(pair[1])).mean() < 4
    assert "inliers by kind: Rotation" in run("match", *pair, "--model", "auto").out


def test_match_estimates_what_exif_lacks(tmp_path):
    pair = panorama(tmp_path, {})
    fit = sf.Fit.from_json(run("match", *pair, "--model", "rotation", "--json").out)
    assert fit.model.focal == pytest.approx(FOCAL, rel=0.05)
    assert run("match", *pair, "--model", "auto", "--json").json["kind"] == "Homography"
    assert "--estimate is for" in run("match", *pair, "--estimate", "focal").err
    assert "--all needs" in run("match", *pair, "--model", "auto", "--all").err


def test_match_sets_stale_exif_aside(tmp_path):
    pair = panorama(tmp_path, {images.FOCAL: 50.0, images.DENSITY: 4 * FOCAL / 50, images.DENSITY_UNIT: 4})
    result = run("match", *pair, "--model", "rotation", "--json").json
    assert "contradict" in result["notes"][0]
    assert result["model"]["focal"] == pytest.approx(FOCAL, rel=0.05)


def test_match_starts_from_the_one_focal_length_that_exif_has(tmp_path):
    pair = panorama(tmp_path, {})
    save(pair[0], np.asarray(Image.open(pair[0])), {images.FOCAL_35: 50})
    result = run("match", *pair, "--model", "rotation", "--estimate", "shared-focal", "--json").json
    assert f"only A has a focal length in EXIF ({FOCAL:.0f} pixels)" in result["notes"][0]
    assert result["model"]["focal"] == pytest.approx(FOCAL, rel=0.05)
