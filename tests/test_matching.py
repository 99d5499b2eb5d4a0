import cv2
import numpy as np
import pytest
from skimage import data

from sigmafree import matching


@pytest.mark.parametrize("longest", [2000, 300])
def test_positions_are_unbiased_at_any_working_size(monkeypatch, longest):
    monkeypatch.setattr(matching, "LONGEST_SIDE", longest)
    image = data.camera()
    x1, x2, quality = matching.match_images(image, image[::-1, ::-1] / 255)
    assert len(quality) > 100
    assert np.abs(np.median(x1 + x2, axis=0) - 511).max() < 0.05


def test_matches_are_those_of_a_brute_force_matcher(monkeypatch):
    monkeypatch.setattr(matching, "BLOCK", 50)
    left, right = (image[100:300, 200:500] for image in data.stereo_motorcycle()[:2])
    (p1, d1), (p2, d2) = matching._features(left, ""), matching._features(right, "")
    mutual = {pair.queryIdx for pair in cv2.BFMatcher(crossCheck=True).match(d1, d2)}
    pairs = [
        a for a, b in cv2.BFMatcher().knnMatch(d1, d2, 2) if a.distance < 0.9 * b.distance and a.queryIdx in mutual
    ]
    x1, x2, _ = matching.match_images(left, right)
    assert np.array_equal(np.c_[x1, x2], [[*p1[pair.queryIdx], *p2[pair.trainIdx]] for pair in pairs])


def test_a_blank_image_has_no_matches():
    assert [len(part) for part in matching.match_images(np.zeros((1, 1)), data.coins())] == [0, 0, 0]


@pytest.mark.parametrize("where", [np.s_[5, 5], np.s_[:, :60]], ids=["one pixel", "a border"])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("dtype", "gain", "base", "odd"),
    [
        ("u2", 4, 0, 65535),
        ("u2", 1, 30000, 0),
        ("i2", 1, 0, -32768),
        ("f4", 1, 0, -9999),
        ("f4", 0.01, 1000, np.nan),
        ("f4", 1, 0, np.inf),
        ("f8", 1, 0, np.finfo(float).min),
    ],
)
def test_extreme_values_leave_the_matches_of_the_rest(dtype, gain, base, odd, colour, where):
    plain = data.astronaut()[:200, 100:400, slice(None) if colour else 1]
    image = plain.astype(dtype) * gain + base
    image[where] = odd
    x1, x2, _ = matching.match_images(image, np.roll(image, 7, 0))
    clean = matching.match_images(plain[:, 60:], np.roll(plain[:, 60:], 7, 0))[0]
    assert (np.abs(x2 - x1 - [0, 7]).max(1) < 1).sum() > 0.8 * len(clean) > 50


def test_hot_pixels_of_many_values_leave_the_matches_of_the_rest(rng):
    image = data.camera()[:300, :300].astype("u2")
    clean = matching.match_images(image, image)[0]
    image.flat[rng.choice(image.size, 30)] = rng.integers(9000, 65535, 30)
    assert len(matching.match_images(image, image)[0]) > 0.9 * len(clean)


@pytest.mark.parametrize("value", [np.nan, 3.0])
def test_an_image_of_one_value_has_no_matches(value):
    assert len(matching.match_images(np.full((50, 50), value), data.coins())[0]) == 0
