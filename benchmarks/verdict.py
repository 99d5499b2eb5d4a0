"""How far the verdict and the uncertainty can be trusted. Prints Markdown tables.

python benchmarks/verdict.py [--data FOLDER] [--repeats 20] [EXPERIMENT ...]

The experiments are noise, calibration, uneven, photographs, shuffled, parallax and misses.
"""

import argparse
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import problems
from scenes import GEOMETRIC, NAMES, scene, standard_scores

import sigmafree as sf

SIZES = 20, 50, 200, 2000, 20_000
NOISE_LEVELS = 1e-6, 1e-4, 1e-3, 1e-2


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def noise(args, rng):
    """False alarms on rows with no structure."""
    header("Model", *(f"{size} rows" for size in SIZES), "Gaussian blobs, all sizes")
    for name in GEOMETRIC:
        cells, blobs = [], []
        for size in SIZES:
            accepted = []
            for _ in range(args.repeats if size < 2000 else args.repeats // 4):
                case = scene(name, rng, 0, size)
                accepted.append(bool(case.fit()))
                if len(accepted) <= args.repeats // 5:
                    case.arrays = tuple(rng.normal(a.mean(), 0.2, a.shape) for a in case.arrays)
                    blobs.append(bool(case.fit()))
            cells.append(f"{sum(accepted)}/{len(accepted)}")
        row(name, *cells, f"{sum(blobs)}/{len(blobs)}")


def calibration(args, rng):
    """Sigma over the truth, the coverage of 95% intervals, and the probabilities, over several noise levels."""
    header(
        "Model",
        "Found",
        "sigma / truth",
        "Coverage, %",
        "At noise 0.01",
        "Doubtful rows",
        "Inliers among them, less mean p",
    )
    for name in NAMES:
        found, ratios, coverages, doubtful = [], [], [], []
        for level in NOISE_LEVELS:
            cases = [scene(name, rng, n, n * 2 // 3, level) for n in (50, 50, 200, 1000) * args.repeats]
            fits = [(fit, case) for case in cases if (fit := case.fit())]
            found.append(len(fits) / len(cases))
            ratios.append(np.mean([fit.sigma / level for fit, _ in fits]))
            coverages.append(100 * np.mean([np.mean(np.abs(standard_scores(f, c.truth)) < 1.96) for f, c in fits]))
            doubtful += [(c.labels - f.probabilities)[np.abs(f.probabilities - 0.5) < 0.3] for f, c in fits]
        covered, excess = (f"{np.mean(coverages[:-1]):.1f}", f"{coverages[-1]:.1f}"), np.concatenate(doubtful)
        span = f"{min(ratios):.3f} to {max(ratios):.3f}"
        row(name, f"{np.mean(found):.1%}", span, *covered, len(excess), f"{excess.mean():+.2f}")


def uneven(args, rng):
    """Inliers kept and the coverage of 95% intervals, under the kinds of noise that real rows have."""
    laws = {
        "Student's t, 3 degrees": lambda place: np.sqrt(3 / rng.chisquare(3, len(place))),
        "A log-normal scale for each row": lambda place: rng.lognormal(0, 0.6, len(place)),
        "Grows 20 times across the scene": lambda place: 20 ** (place - 0.5),
        "Two sensors, one 5 times noisier": lambda place: np.where(place < 0.5, 1, 5),
    }
    names = "line", "plane", "linear", "rigid", "homography"
    header("Noise", *names)
    for label, law in laws.items():
        cells = []
        for name in names:
            kept, covered = [], []
            for rows in (50, 200, 1000) * args.repeats:
                case = scene(name, rng, rows, rows // 3, 0.0)
                first, noisy = case.arrays[0], case.arrays[-1]
                place = first[:, first[case.labels].std(0).argmax()]
                place = np.interp(place, np.percentile(place[case.labels], [0, 100]), [0, 1])
                noisy += (3e-4 * law(place) * rng.normal(size=noisy.shape).T).T
                fit = case.fit()
                kept.append(fit.inliers[case.labels].mean())
                covered.append(np.mean(np.abs(standard_scores(fit, case.truth)) < 1.96) if fit else 0)
            cells.append(f"{100 * np.mean(kept):.0f}, {100 * np.mean(covered):.0f}")
        row(label, *cells)


def parallax(args, _rng):
    """Verdicts on a fundamental matrix, for pairs that one homography relates and for pairs with depth."""
    header("Pairs", "OK", "DEGENERATE", "NO_MODEL")
    counts = defaultdict(Counter)
    for task in ("homography", "fundamental"):
        for p in problems.load(args.data, task):
            label = p.get("scene", task) if task == "homography" else "with depth"
            counts[label][sf.fit_fundamental(p["x1"], p["x2"], quality=p.get("quality")).status] += 1
    for label, count in counts.items():
        row(label, count[sf.OK], count[sf.DEGENERATE], count[sf.NO_MODEL])


def photographs(args, _rng):
    """False alarms on matches between scikit-image's unrelated pictures."""
    import cv2
    from skimage import color, data, img_as_ubyte

    names = "astronaut brick camera cell chelsea clock coffee coins grass gravel hubble_deep_field"
    names += " immunohistochemistry microaneurysms moon page retina rocket text"
    images = [getattr(data, name)() for name in names.split()]
    images = [img_as_ubyte(color.rgb2gray(image)) if image.ndim == 3 else image for image in images]
    features = [f for image in images if (f := cv2.SIFT_create(2000).detectAndCompute(image, None))[1] is not None]
    K = np.array([[600.0, 0, 256], [0, 600, 256], [0, 0, 1]])
    header("Matching", "Homography", "Affine", "Similarity", "Fundamental", "Relative pose")
    for label, ratio in (("every nearest neighbour", 1.0), ("ratio test at 0.9", 0.9), ("ratio test at 0.8", 0.8)):
        verdicts = []
        for (points1, descriptors1), (points2, descriptors2) in list(combinations(features, 2))[
            :: max(20 // args.repeats, 1)
        ]:
            pairs = [p for p in cv2.BFMatcher().knnMatch(descriptors1, descriptors2, 2) if len(p) == 2]
            kept = [(a, 1 - a.distance / b.distance) for a, b in pairs if a.distance <= ratio * b.distance]
            x1, x2 = [points1[m.queryIdx].pt for m, _ in kept], [points2[m.trainIdx].pt for m, _ in kept]
            calls = [(sf.Homography,), (sf.Affine,), (sf.Similarity,), (sf.Fundamental,), (sf.RelativePose, K, K)]
            verdicts.append([bool(sf.fit(m, x1, x2, *rest, quality=[q for _, q in kept])) for m, *rest in calls])
        row(label, *(f"{count}/{len(verdicts)}" for count in np.sum(verdicts, axis=0)))


def shuffled(args, rng):
    """False alarms on problems whose second side is shuffled."""
    header("Task", "Accepted")
    for task, inputs in problems.INPUTS.items():
        cases, accepted = problems.load(args.data, task), 0
        cases = cases[:: max(len(cases) // (15 * args.repeats), 1)]
        for p in cases:
            first, second, *cameras = (p[name] for name in inputs)
            accepted += bool(
                getattr(sf, f"fit_{task}")(first, rng.permutation(second), *cameras, quality=p.get("quality"))
            )
        row(task, f"{accepted}/{len(cases)}")


def misses(args, rng):
    """How often a search that stops at 99% confidence misses the model. Misleading qualities favour the outliers."""
    header("Model", "Uniform", "Guided", "Guided, with misleading qualities")
    for name in ("line", "plane", "circle", "affine", "homography", "rigid", "absolute_pose"):
        missed, runs = np.zeros(3, int), 20 * args.repeats
        for seed in range(runs):
            case = scene(name, rng, 60, 140)
            misleading = {"quality": rng.normal(-1.0 * case.labels)}
            for i, options in enumerate(({"sampler": sf.samplers.Uniform()}, {}, misleading)):
                fit = case.fit(confidence=0.99, seed=seed, **options)
                missed[i] += fit.stopped_by == "confidence" and fit.inliers[case.labels].mean() < 0.8
        row(name, *(f"{count}/{runs}" for count in missed))


if __name__ == "__main__":
    experiments = {f.__name__: f for f in (noise, calibration, uneven, photographs, shuffled, parallax, misses)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiments", nargs="*", default=list(experiments))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--repeats", type=int, default=20)
    arguments = parser.parse_args()
    for chosen in arguments.experiments:
        experiments[chosen](arguments, np.random.default_rng(0))
