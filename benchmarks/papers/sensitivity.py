"""The test error to expect from a setting that was chosen on 2, 4, 8 ... validation problems, and its spread."""

from functools import cache

import numpy as np

from benchmarks.papers import pools, report
from benchmarks.papers.study import LEARNT, SCORES, TITLES, Study, best_setting, pool_parser
from benchmarks.papers.whole_fits import whole_fits
from sigmafree.calibration import Calibration

LARGEST = 256


def rounded(prior):
    """Its shape and its variance to the nearest power of two, so that the draws share their tables."""
    shape, variance = 2 ** np.round(np.log2([prior[0], prior[1] / prior[0]]))
    return shape, shape * variance


def outcomes(study, score, draws):
    """The median test error after tuning on each draw. `calibrate` tunes nothing: it reads the sigmas alone."""
    tuned = "IG-Robust" if score == report.CALIBRATED else score
    around, errors_with = study.around_best(tuned), cache(lambda prior: study.errors(tuned, prior))
    for draw in draws:
        errors = errors_with(rounded(study.prior(tuned, draw)) if tuned in LEARNT else None)
        if score == report.CALIBRATED:
            half_width = Calibration.from_sigmas([study.sigmas[i] for i in draw]).half_width
            setting = np.abs(np.log(pools.HALF_WIDTHS / half_width)).argmin()
        else:
            setting = around[best_setting(np.median(errors[np.ix_(draw, around)], axis=0))]
        yield np.median(errors[study.test, setting])


def by_scene(chosen, rng):
    scenes = {}
    for i in rng.permutation(len(chosen)):
        scenes.setdefault(chosen[i]["scene"], []).append(chosen[i])
    return scenes.values()


def main(arguments=None):
    parser = pool_parser(__doc__, "sensitivity.png")
    parser.add_argument("--draws", type=int, default=1000, help="validation sets of each size (default %(default)s)")
    given = parser.parse_args(arguments)
    figure, axes = report.panels([TITLES[task] for task in given.tasks])
    for task, axis in zip(given.tasks, axes, strict=True):
        study, rng, rows = Study.load(task, given), np.random.default_rng(0), []
        sizes = [2**power for power in range(1, min(len(study.sigmas), LARGEST).bit_length())]
        draws = [rng.choice(list(study.sigmas), size, replace=False) for size in np.repeat(sizes, given.draws)]
        for score in (*SCORES, report.CALIBRATED):
            found = np.reshape(list(outcomes(study, score, draws)), (len(sizes), -1))
            axis.plot(sizes, found.mean(1), label=score, color=report.COLOURS[score], marker=".")
            rows.append([score, *(f"{each.mean():.2f} ± {each.std():.2f}" for each in found)])
        default = np.median(study.default_errors)
        axis.axhline(default, label=report.DEFAULT, color=report.COLOURS[report.DEFAULT], linestyle="--")
        report.table(f"{TITLES[task]}: {report.DEFAULT} has {default:.2f}", ("validation problems", *sizes), rows)
        whole_fits(task, by_scene(study.problems, rng), f"{task}, calibrated for each scene")
        axis.set(xscale="log", xlabel="validation problems", ylabel="expected median test error")
        axis.set_xticks(sizes, sizes)
        axis.minorticks_off()
    report.save(figure, given.plot)


if __name__ == "__main__":
    main()
