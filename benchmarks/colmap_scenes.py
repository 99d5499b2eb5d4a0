"""A generated COLMAP database with noise and wrong matches, and what COLMAP's mapper makes of one."""

import tempfile

import numpy as np
import pycolmap


def database(path, images=10, points=200, noise=0.5, wrong=0.4, calibrated=False, seed=0):
    """It has matches, of which a share are `wrong`, and no two-view geometries. Returns the right ones by pair."""
    pycolmap.set_random_seed(seed)
    rng, right = np.random.default_rng(seed), {}
    options = pycolmap.SyntheticDatasetOptions(
        num_rigs=1, num_frames_per_rig=images, num_points3D=points, camera_has_prior_focal_length=calibrated
    )
    with pycolmap.Database.open(path) as store:
        truth = pycolmap.synthesize_dataset(options, store)
        pycolmap.synthesize_noise(pycolmap.SyntheticNoiseOptions(point2D_stddev=noise), truth, store)
        pairs, matched = store.read_all_matches()
        store.clear_two_view_geometries()
        store.clear_matches()
        for pair, matches in zip(map(pycolmap.pair_id_to_image_pair, pairs), matched, strict=True):
            mixed, spoilt = matches.copy(), rng.permutation(len(matches))[: int(wrong * len(matches))]
            mixed[spoilt, 1] = np.roll(matches[spoilt, 1], 1)
            store.write_matches(*pair, mixed)
            right[pair] = np.delete(matches, spoilt, 0)
    return right


def reconstructed(path):
    """The images and the points of the mapper's largest model, and its mean error in pixels."""
    pycolmap.logging.minloglevel = 2
    options = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0, extract_colors=False)
    with tempfile.TemporaryDirectory() as folder:
        models = pycolmap.incremental_mapping(path, folder, folder, options).values()
    found = [(each.num_reg_images(), each.num_points3D(), each.compute_mean_reprojection_error()) for each in models]
    return max(found, default=(0, 0, np.nan))
