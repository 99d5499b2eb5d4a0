"""Seven scores choose from one pool of hypotheses, each at the setting that suits the validation problems best."""

import numpy as np

from benchmarks import problems
from benchmarks.papers import report
from benchmarks.papers.study import SCORES, TITLES, Study, pool_parser, settings_of
from sigmafree import metrics


def compare(study, title, baseline="MSAC"):
    """Print each score's test errors. Returns them, by score."""
    errors = {score: study.tuned_errors(score) for score in SCORES} | {report.DEFAULT: study.default_errors}
    limit, rows = problems.LIMITS[study.task], []
    for score, own in errors.items():
        setting = settings_of(score)[study.best(score)] if score in SCORES else "none"
        shares = 100 * metrics.auc(own, limit), 100 * metrics.maa(own, range(1, 11))
        rows.append([score, setting, np.median(own), report.span(report.interval(own, errors[baseline])), *shares])
    header = "score", "setting (px)", "median", f"less {baseline}'s, 95%", f"AUC at {limit}", "mAA to 10"
    report.table(f"{title}: {len(study.validation)} validation and {len(study.test)} test problems", header, rows)
    return errors


def main(arguments=None):
    given = pool_parser(__doc__, "compare.png").parse_args(arguments)
    figure, axes = report.panels([TITLES[task] for task in given.tasks])
    for task, axis in zip(given.tasks, axes, strict=True):
        for score, errors in compare(Study.load(task, given), TITLES[task]).items():
            axis.ecdf(np.maximum(errors, 1e-3), label=score, color=report.COLOURS[score], linewidth=1)
        report.logarithmic(axis)
        axis.set(xlim=(0.05, 100), xlabel="error", ylabel="share of test problems within it")
    report.save(figure, given.plot)


if __name__ == "__main__":
    main()
