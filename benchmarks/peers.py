"""Other libraries as `call(task, problem, threshold, budget) -> answer`, with the matches given best first."""

import cv2
import numpy as np

CONFIDENCE = 0.9999


def poselib(task, p, threshold, budget):
    import poselib

    # Its full setting draws 1,000 samples at least. Its quick one draws from 10 to 1,000.
    settings = {"max_iterations": budget, "min_iterations": budget // 10 if budget > 1000 else 10}
    settings |= dict.fromkeys(("max_reproj_error", "max_epipolar_error"), threshold)
    settings["progressive_sampling"] = "quality" in p
    intrinsics = [p[name] for name in {"relative_pose": ("K1", "K2"), "absolute_pose": ("K",)}.get(task, ())]
    cameras = [
        {"model": "PINHOLE", "width": 0, "height": 0, "params": K[(0, 1, 0, 1), (0, 1, 2, 2)]} for K in intrinsics
    ]
    sides = (p["x"], p["X"]) if task == "absolute_pose" else (p["x1"], p["x2"])
    found = getattr(poselib, f"estimate_{task}")(*sides, *cameras, settings)[0]
    return (found.R, found.t) if cameras else found


def opencv(task, p, threshold, budget):
    method = cv2.USAC_PROSAC if "quality" in p else cv2.USAC_MAGSAC
    common = {"method": method, "confidence": CONFIDENCE, "ransacReprojThreshold": threshold, "maxIters": budget}
    if task in ("homography", "fundamental"):
        return (cv2.findHomography if task == "homography" else cv2.findFundamentalMat)(p["x1"], p["x2"], **common)[0]
    if task == "absolute_pose":
        settings = {
            "iterationsCount": budget,
            "reprojectionError": threshold,
            "confidence": CONFIDENCE,
            "flags": method,
        }
        solved, turn, shift, _ = cv2.solvePnPRansac(p["X"], p["x"], p["K"], None, **settings)
        return (cv2.Rodrigues(turn)[0], shift) if solved else None
    rays = [cv2.undistortPoints(p[f"x{side}"][:, None], p[f"K{side}"], None) for side in (1, 2)]
    angle = 2 * threshold / (p["K1"][0, 0] + p["K2"][0, 0])
    E, mask = cv2.findEssentialMat(*rays, np.eye(3), method=method, prob=CONFIDENCE, threshold=angle, maxIters=budget)
    if E is None:
        return None
    witnesses = np.flatnonzero(mask)[:30]  # Enough to choose among four poses, and cheap to triangulate.
    return cv2.recoverPose(E[:3], *(side[witnesses] for side in rays), np.eye(3), distanceThresh=1e9)[1:3]


def colmap(_task, p, threshold, budget):
    import pycolmap

    settings = pycolmap.RANSACOptions(
        max_error=threshold * p["tolerance"], min_num_trials=10, max_num_trials=10 * budget
    )
    settings.random_seed = 0
    found = pycolmap.estimate_rigid3d_robust(p["X1"], p["X2"], settings)
    return found and (found["tgt_from_src"].rotation.matrix(), found["tgt_from_src"].translation)


# Each peer's best threshold on the real problems: pixels, or tolerances for rigid motions.
PEERS = {
    "relative_pose": {"PoseLib": (poselib, 1), "OpenCV": (opencv, 0.75)},
    "learned_matchers": {"PoseLib": (poselib, 0.75), "OpenCV": (opencv, 1)},
    "fundamental": {"PoseLib": (poselib, 1), "OpenCV": (opencv, 0.75)},
    "homography": {"PoseLib": (poselib, 3), "OpenCV": (opencv, 3)},
    "absolute_pose": {"PoseLib": (poselib, 2), "OpenCV": (opencv, 2)},
    "rigid": {"COLMAP": (colmap, 0.75)},
}
