"""What `calibrate` on two problems does for whole fits: guided samples, refinement and the verdict."""

import numpy as np

import sigmafree as sf
from benchmarks import problems
from benchmarks.papers import pools, report
from benchmarks.papers.study import truth_of


def _posed(task, problem):
    return *pools.arrays_of(task, problem), {"quality": problem.get("quality")}


def _calibrated(task, pair, with_truth):
    """A user whose two problems give no calibration stays with the default."""
    truths = [truth_of(task, problem) for problem in pair] if with_truth else None
    try:
        return sf.calibrate(pools.MODELS[task], [_posed(task, problem) for problem in pair], truths)
    except ValueError:
        return None


def whole_fits(task, groups, title):
    """Each group is calibrated on its first two problems, and tested on the rest."""
    errors, refused = {}, {}
    for group in (group for group in groups if len(group) > 2):
        learnt = {"two pairs, with truths": True, "two pairs, without": False}
        scores = {name: _calibrated(task, group[:2], with_truth) for name, with_truth in learnt.items()}
        for name, score in ({report.DEFAULT: None} | scores).items():
            fits = sf.fit_batch(pools.MODELS[task], [_posed(task, p) for p in group[2:]], workers=1, score=score)
            found = (
                problems.error(task, problems.answer_of(fit.model), p) for fit, p in zip(fits, group[2:], strict=True)
            )
            errors.setdefault(name, []).extend(found)
            refused.setdefault(name, []).append(name in learnt and score is None)

    def auc(own):
        return 100 * sf.metrics.auc(own, problems.LIMITS[task])

    default = np.array(errors[report.DEFAULT])
    rows = [
        [
            name,
            auc(own),
            report.span(report.interval(np.array(own), default, auc)),
            f"{sum(refused[name])} of {len(refused[name])}",
        ]
        for name, own in errors.items()
    ]
    header = "score", f"AUC at {problems.LIMITS[task]}", "less the default's, 95%", "calibrations refused"
    report.table(f"{title}: whole fits of {len(default)} problems", header, rows)
