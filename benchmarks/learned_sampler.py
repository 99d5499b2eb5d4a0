"""The learned sampler beside the others: at equal hypotheses, as in the RLSAC paper, and at equal CPU time.

    python benchmarks/learned_sampler.py lines
    python benchmarks/learned_sampler.py steps
    python benchmarks/learned_sampler.py pairs FOLDER
    python benchmarks/learned_sampler.py time FOLDER

FOLDER holds real pairs, in the form that problems.py reads. `--policy NAME=PATH` adds a policy of your own.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import problems

import sigmafree as sf
from sigmafree import metrics
from sigmafree.samplers import Guided, Learned, Prosac, Uniform

# The paper gives a threshold of 0.1 and no noise law. Inliers that fill the threshold's band give its RANSAC figures,
# at 50% and at 70% outliers, if the band's half-width is this. `--band 0.1` is the literal reading.
CALIBRATED_BAND = 0.055
HARD = 0.25  # The share of matches within 2 px of the true geometry, under which a pair is hard.
BUDGETS = 1000, 10_000  # The default sampler also gets 10 and 30 times the last, to fill as much time.


def plain(threshold, hypotheses):
    """Counting, no refinement, and exactly this many samples."""
    score = sf.scores.Ransac(threshold)
    return {"score": score, "max_iterations": hypotheses, "refine": "none", "verdict": False, "confidence": 1}


def spread(values):
    """The mean over seeds, and its standard error."""
    error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{error}"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))


def with_prior(sampler):
    """Each method whole: only Guided gets the default prior, and only Learned has one of its own."""
    return {"sampler": sampler, "prior": None if isinstance(sampler, Guided) else sampler.prior or sf.priors.Equal()}


def line_problem(rng, outliers, band):
    """100 points in a 10 x 10 square, and the direction of the line that crosses its middle part."""
    centre, angle, count = rng.uniform(2.5, 7.5, 2), rng.uniform(0, np.pi), round(100 * (1 - outliers))
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    entries, exits = np.sort([-centre / along, (10 - centre) / along], 0)
    inliers = centre + np.outer(rng.uniform(entries.max(), exits.min(), count), along)
    inliers += np.outer(rng.uniform(-band, band, count), across)
    return np.r_[inliers, rng.uniform(0, 10, (100 - count, 2))], along


def line_accuracy(sampler, outliers, seed, arguments):
    rng, errors = np.random.default_rng([seed, round(100 * outliers)]), []
    for number in range(arguments.count):
        points, direction = line_problem(rng, outliers, arguments.band)
        fit = sf.fit_line(points, **with_prior(sampler), seed=number, **plain(arguments.band, 150))
        angle = metrics.translation_error(fit.model.direction, direction)
        errors.append(min(angle, 180 - angle))
    return metrics.maa(errors, np.linspace(0.05, 0.5, 10))


def lines(arguments, own):
    samplers = {"Uniform": Uniform(), "Guided": Guided(), "Learned": Learned()} | own
    print_head("Outliers", *samplers, "Learned - Uniform")
    for outliers in arguments.outliers:
        found = {
            name: np.array([line_accuracy(sampler, outliers, seed, arguments) for seed in range(arguments.seeds)])
            for name, sampler in samplers.items()
        }
        print_row(f"{outliers:.0%}", *map(spread, found.values()), spread(found["Learned"] - found["Uniform"]))


def steps(arguments, own):
    """A step is the memory's update, a network pass, the choice of a set, and the engine's trial of it."""
    print_head("Matches", "Before the first sample, ms", "A step, ms", "A step in a batch of 8, ms")
    for rows in (150, 1000, 10_000):
        pair = problems.generate("fundamental", np.random.default_rng(0), rows)

        def cost(hypotheses, episodes=1, pair=pair):
            options = plain(2.0, hypotheses) | {"sampler": Learned(per_pass=1, episodes=episodes)}
            return min(timed(sf.fit_fundamental, pair["x1"], pair["x2"], **options)[1] for _ in range(5))

        # Of every 16 samples, one opens an episode and needs no pass.
        start = cost(0)
        print_row(rows, *(f"{ms:.2f}" for ms in (start, (cost(128) - start) / 120, (cost(128, 8) - start) / 120)))


def timed(call, *arrays, **options):
    start = time.process_time()
    return call(*arrays, **options), 1000 * (time.process_time() - start)


def real_pairs(arguments):
    folder = arguments.folder.resolve()
    return problems.read(folder.parent if folder.name == "relative_pose" else folder, "fundamental")[:: arguments.every]


def pose_accuracy(pairs, sampler, quality, seed):
    errors = []
    for p in pairs:
        best = np.argsort(-p["quality"], kind="stable")[:150]
        options = plain(4.0, 1000) | with_prior(sampler) | {"quality": p["quality"][best] if quality else None}
        model = sf.fit_fundamental(p["x1"][best], p["x2"][best], solver="8-point", seed=seed, **options).model
        truth = p["K1"], p["K2"], p["R"], p["t"]
        errors.append((np.inf, np.inf) if model is None else metrics.fundamental_pose_errors(model.matrix, *truth))
    return [metrics.maa(column, np.arange(1, 11)) for column in np.transpose(errors)]


def pairs(arguments, own):
    samplers = {"Uniform": Uniform(), "Prosac": Prosac(), "Guided": Guided(), "Learned": Learned()}
    samplers |= {"Learned(weigh=False)": Learned(weigh=False)} | own
    real = [p for p in real_pairs(arguments) if "quality" in p]
    print(f"{len(real)} pairs\n")
    print_head("Sampler", "Qualities", "Rotation mAA", "Translation mAA")
    for quality in (True, False):
        for name, sampler in samplers.items():
            if name != ("Uniform" if quality else "Prosac"):
                found = [pose_accuracy(real, sampler, quality, seed) for seed in range(arguments.seeds)]
                print_row(name, "yes" if quality else "no", *map(spread, np.transpose(found)))


def inlier_share(p):
    E = np.cross(np.eye(3), np.ravel(p["t"])) @ p["R"]
    true = sf.Fundamental(np.linalg.inv(p["K2"]).T @ E @ np.linalg.inv(p["K1"]))
    return np.mean(true.residuals(p["x1"], p["x2"]) < 2)


def frontier(task, real, sampler, quality, budgets, seeds):
    """For each budget, a whole fit's mean CPU time, and its AUC under each seed."""
    call, times, areas = getattr(sf, f"fit_{task}"), [], []
    for budget in budgets:
        errors, spent = np.empty((seeds, len(real))), 0.0
        for seed, number in np.ndindex(errors.shape):
            p = real[number]
            options = with_prior(sampler) | {"quality": p.get("quality") if quality else None, "max_iterations": budget}
            fit, ms = timed(call, *(p[name] for name in problems.INPUTS[task]), seed=seed, **options)
            errors[seed, number], spent = problems.error(task, problems.answer_of(fit.model), p), spent + ms
        times.append(spent / errors.size)
        areas.append([metrics.auc(line, problems.LIMITS[task]) for line in errors])
    return np.array(times), np.array(areas)


def equal_time(arguments, own):
    """The default's accuracy in the same time is interpolated in the logarithm of time, or is its last."""
    real = real_pairs(arguments)
    chosen = [p for p in real if (inlier_share(p) < HARD) != arguments.easy]
    print(f"{len(chosen)} pairs, with a median of {np.median([len(p['x1']) for p in chosen]):.0f} matches\n")
    task, quality, seeds = arguments.task, arguments.quality, arguments.seeds
    samplers = {"Guided": Guided(), "Learned": Learned()} | own
    print_head("Sampler", "max_iterations", "CPU ms", "AUC", "Guided's AUC in that time")
    for name, sampler in samplers.items():
        frontier(task, real[::20], sampler, quality, [1000], 1)  # Loads the kernels.
        budgets = [*arguments.budgets, *(factor * arguments.budgets[-1] for factor in (10, 30) if name == "Guided")]
        times, areas = frontier(task, chosen, sampler, quality, budgets, seeds)
        if name == "Guided":
            known = np.log(times), areas.mean(1)
        for budget, ms, area in zip(budgets, times, areas, strict=True):
            rival = "" if name == "Guided" else f"{np.interp(np.log(ms), *known):.3f}"
            print_row(name, budget, f"{ms:.1f}", spread(area), rival)


def main():
    parts = {"lines": lines, "steps": steps, "pairs": pairs, "time": equal_time}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--policy", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--count", type=int, default=500, help="lines: problems for each seed and outlier rate")
    parser.add_argument(
        "--band", type=float, default=CALIBRATED_BAND, help="lines: the noise's bound, and the threshold"
    )
    parser.add_argument("--outliers", type=float, nargs="+", default=np.arange(1, 8) / 10, help="lines: their shares")
    parser.add_argument("--every", type=int, default=1, help="use one real pair in this many")
    parser.add_argument("--task", choices=("fundamental", "relative_pose"), default="fundamental", help="time")
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS, help="time: values of max_iterations")
    parser.add_argument("--quality", action="store_true", help="time: give the samplers the qualities")
    parser.add_argument("--easy", action="store_true", help="time: the pairs that are not hard")
    arguments = parser.parse_args()
    if arguments.part in ("pairs", "time") and arguments.folder is None:
        parser.error(f"{arguments.part} needs a folder of real pairs")
    own = {name: Learned(path) for name, _, path in (policy.partition("=") for policy in arguments.policy)}
    parts[arguments.part](arguments, own)


if __name__ == "__main__":
    main()
