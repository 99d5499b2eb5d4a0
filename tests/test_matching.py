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
