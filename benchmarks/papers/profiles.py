"""The median test error as each score's threshold or half-width moves from 0.1 to 10 times its best."""

import numpy as np

from benchmarks.papers import report
from benchmarks.papers.study import SCORES, TITLES, Study, pool_parser, settings_of


def main(arguments=None):
    given = pool_parser(__doc__, "profiles.png").parse_args(arguments)
    figure, axes = report.panels([TITLES[task] for task in given.tasks])
    for task, axis in zip(given.tasks, axes, strict=True):
        study, rows = Study.load(task, given), []
        for score in SCORES:
            settings, around = settings_of(score), study.around_best(score)
            curve = np.median(study.errors(score)[study.test][:, around], axis=0)
            axis.plot(settings[around] / settings[study.best(score)], curve, label=score, color=report.COLOURS[score])
            rows.append([score, curve.min(), curve.max(), f"{np.ptp(curve):.3f}"])
        default = np.median(study.default_errors)
        axis.axhline(default, label=report.DEFAULT, color=report.COLOURS[report.DEFAULT], linestyle="--")
        rows.append([report.DEFAULT, default, default, "no setting"])
        report.table(f"{TITLES[task]}: {len(study.test)} test problems", ("score", "least", "most", "range"), rows)
        report.logarithmic(axis, (1, 3))
        axis.set(xlabel="setting over its best", ylabel="median error")
    report.save(figure, given.plot)


if __name__ == "__main__":
    main()
