"""Segmenting and aligning simulated scans, beside CGAL and Open3D at their best settings for each scan.

python benchmarks/scans.py        (needs cgal and open3d)
"""

import time

import numpy as np
from rooms import panoptic_quality, room
from scipy.spatial.transform import Rotation

import sigmafree as sf

LAYOUTS = range(100, 110)
MIXED = [sf.Plane, sf.Sphere, sf.Cylinder]


def timed(call, *arguments):
    start = time.process_time()
    return call(*arguments), 1000 * (time.process_time() - start)


def our_segments(points, kinds, _tolerance):
    return [fit.inliers for fit in sf.find_all(kinds, points)]


def cgal_segments(points, kinds, tolerance):
    from CGAL import CGAL_Point_set_3, CGAL_Point_set_processing_3, CGAL_Shape_detection
    from scipy.spatial import KDTree

    cloud, curved = CGAL_Point_set_3.Point_set_3(), len(kinds) > 1
    cloud.insert_range(points.ravel())
    cloud.add_normal_map()
    CGAL_Point_set_processing_3.pca_estimate_normals(cloud, 30)
    shapes = cloud.add_int_map("shapes")
    CGAL_Shape_detection.efficient_RANSAC(
        cloud, shapes, len(points) // 250, tolerance, 0.3, 0.8, spheres=curved, cylinders=curved
    )

    def masks():  # It reorders the points. Finding them again is not timed.
        order = KDTree([(p.x(), p.y(), p.z()) for p in cloud.points()]).query(points)[1]
        labels = np.array([shapes.get(index) for index in cloud.indices()])[order]
        return [labels == label for label in range(labels.max() + 1)]

    return masks


def our_motion(a, b, _voxel):
    return fit.model.matrix if (fit := sf.align(a, b)) else None


def open3d_motion(a, b, voxel):
    import open3d

    tools, within = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid
    whole = [open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)) for points in (a, b)]
    thin = [cloud.voxel_down_sample(voxel) for cloud in whole]
    for cloud in (whole[1], *thin):
        cloud.estimate_normals(within(2 * voxel, 30))
    features = (tools.compute_fpfh_feature(cloud, within(5 * voxel, 100)) for cloud in thin)
    checks = [tools.CorrespondenceCheckerBasedOnEdgeLength(), tools.CorrespondenceCheckerBasedOnDistance(1.5 * voxel)]
    start = tools.registration_ransac_based_on_feature_matching(*thin, *features, True, 1.5 * voxel, checkers=checks)
    last = tools.registration_icp(*whole, voxel, start.transformation, tools.TransformationEstimationPointToPlane())
    return last.transformation


def segmenting():
    scans = [room(layout, np.random.default_rng(layout), warp=0.006 * (layout % 2)) for layout in LAYOUTS]
    our_segments(scans[0].points, MIXED, None)
    for kinds in ([sf.Plane], MIXED):
        for name, call, tolerances in ("sigmafree", our_segments, [None]), ("CGAL", cgal_segments, (0.015, 0.03, 0.06)):
            rows = []
            for scan in scans:
                tries = [timed(call, scan.points, kinds, tolerance) for tolerance in tolerances]
                rows.append(max((panoptic_quality(scan, m() if callable(m) else m, kinds), ms) for m, ms in tries))
            quality, ms = np.mean(rows, 0)
            print(f"{len(kinds)} kinds, {name}: quality {100 * quality:.1f} in {ms:.0f} ms")


def aligning():
    pairs = []
    for layout in LAYOUTS:
        rng = np.random.default_rng(layout)
        a, b = (room(layout, rng, station=(*rng.uniform(-0.6, 0.6, 2), 0)).points for _ in range(2))
        motion = sf.Rigid(Rotation.random(rng=rng).as_matrix(), rng.normal(size=3))
        pairs.append((a, motion.apply(b), motion))
    our_motion(*pairs[0])
    for name, call, voxels in ("sigmafree", our_motion, [None]), ("Open3D", open3d_motion, (0.07, 0.1, 0.15)):
        for voxel in voxels:
            right, wrong, times = 0, 0, []
            for a, b, motion in pairs:
                found, ms = timed(call, a, b, voxel)
                near = found is not None and np.abs(found - motion.matrix).max() < 0.02
                right, wrong, times = right + near, wrong + (found is not None and not near), [*times, ms]
            print(f"{name}, voxel {voxel}: {right} right and {wrong} wrong of {len(pairs)}, in {np.mean(times):.0f} ms")


if __name__ == "__main__":
    segmenting()
    aligning()
