"""Homographies with about 10 true matches among 250, where the prior should matter."""

from dataclasses import dataclass

import numpy as np

from benchmarks import problems
from benchmarks.papers import pools, report
from benchmarks.papers.compare import compare
from benchmarks.papers.study import TITLES, TRUE_WITHIN, Study, distinct, parser_for, true_residuals, with_rows
from benchmarks.papers.whole_fits import whole_fits
from sigmafree.samplers import Uniform
from sigmafree.samplers.base import Draws

TASK, ROWS = "homography", 250
FALSE_BEYOND = 10.0  # Pixels. Nearer matches may be true ones under a coarse truth.
GROUP = 12  # Problems to a calibration, for the whole fits.


@dataclass(frozen=True)
class Tipped(Uniform):
    """Half its draws are of the first `inliers` rows. Drawn blindly, a clean sample is one in a million."""

    inliers: int

    def draws(self, data, search):
        true = data.source < self.inliers
        table = np.repeat(np.arange(data.length), np.where(true, np.count_nonzero(~true) // self.inliers, 1))
        return Draws(super().draws(data, search).drawing._replace(table=table))


def thinned(pairs, inliers, count, rng):
    """`count` problems, with their true matches first. A pair that is used again stays on its side of the split."""
    residuals = [true_residuals(TASK, pair) for pair in pairs]
    rich = [
        (pair, true, false)
        for pair, own in zip(pairs, residuals, strict=True)
        if len(true := np.flatnonzero(own < TRUE_WITHIN[TASK])) >= inliers
        and len(false := np.flatnonzero(own > FALSE_BEYOND)) >= ROWS - inliers
    ]
    if len(rich) < 2:
        raise SystemExit(f"too few pairs have {inliers} true matches and {ROWS - inliers} false ones")
    sources = (rich[i % (len(rich) // 2 * 2)] for i in range(count))
    return [
        with_rows(pair, np.r_[rng.permutation(true)[:inliers], rng.permutation(false)[: ROWS - inliers]])
        for pair, true, false in sources
    ], len(rich)


def main(arguments=None):
    parser = parser_for(__doc__, "scarce.png")
    parser.add_argument("--inliers", type=int, nargs="+", default=[6, 10, 20, 40], choices=range(5, 126), metavar="N")
    parser.add_argument("--problems", type=int, default=600, help="for each count of inliers (default %(default)s)")
    given, rng, medians = parser.parse_args(arguments), np.random.default_rng(0), {}
    pairs = [distinct(pair) for pair in problems.load(given.data, TASK, given.count)]
    for inliers in given.inliers:
        (chosen, sources), sampler = thinned(pairs, inliers, given.problems, rng), Tipped(inliers)
        study = Study(TASK, chosen, [pools.reduce_pool(TASK, problem, sampler) for problem in chosen], sampler)
        title = f"{inliers} true matches of {ROWS}, from {sources} pairs"
        for score, errors in compare(study, title, baseline="Jeffreys").items():
            medians.setdefault(score, []).append(np.median(errors))
        shuffled = [with_rows(chosen[i], rng.permutation(ROWS)) for i in rng.permutation(len(chosen))]
        whole_fits(TASK, [shuffled[first : first + GROUP] for first in range(0, len(chosen), GROUP)], title)
    figure, (axis,) = report.panels([TITLES[TASK]])
    for score, curve in medians.items():
        style = "--" if score == report.DEFAULT else "-"
        axis.plot(given.inliers, curve, style, label=score, color=report.COLOURS[score], marker=".")
    axis.set(xlabel=f"true matches among {ROWS}", ylabel="median error", xticks=given.inliers)
    report.save(figure, given.plot)


if __name__ == "__main__":
    main()
