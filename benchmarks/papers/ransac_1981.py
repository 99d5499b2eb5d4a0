"""Fischler and Bolles' experiments: a line through seven points, and finding a camera from landmarks."""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import sigmafree as sf
from benchmarks import problems
from benchmarks.papers import report
from benchmarks.papers.study import parser_for, with_rows

POINTS = np.array([[0, 0], [1, 1], [2, 2], [3, 2], [3, 3], [4, 4], [10, 2]], float)  # The last is the gross error.
LINE_TOLERANCE = 0.8
NOISE, TOLERANCE, GROSS_BEYOND = 1.0, 4.0, 10.0  # Pixels.
TRUE_WITHIN, MIN_SUPPORT = 2.0, 6
DISCARDING, RANSAC = "discarding the worst", "RANSAC of 1981"
COLOURS = {DISCARDING: "#f1a340", RANSAC: "#08519c", report.DEFAULT: "black"}


def discard_worst(fit, residuals_of, rows, tolerance, least):
    """Fit the rows that are left, and drop the farthest, until all are within the tolerance."""
    kept, dropped = np.ones(rows, bool), []
    while True:
        model = fit(kept)
        residuals = np.where(kept, residuals_of(model), 0)
        if residuals.max() <= tolerance or kept.sum() <= least:
            return model, kept, dropped
        dropped.append(int(residuals.argmax()))
        kept[dropped[-1]] = False


def line(axis):
    x, y = POINTS.T
    plain, kept, dropped = discard_worst(
        lambda kept: np.polyfit(x[kept], y[kept], 1), lambda line: abs(np.polyval(line, x) - y), 7, LINE_TOLERANCE, 2
    )
    found = {DISCARDING: (plain, kept)}
    for name, options in ((RANSAC, sf.ransac_1981(LINE_TOLERANCE, 5)), (report.DEFAULT, {})):
        if fit := sf.fit_line(POINTS, **options):
            slope = fit.model.direction[1] / fit.model.direction[0]
            found[name] = (slope, fit.model.point[1] - slope * fit.model.point[0]), fit.inliers
        else:
            print(f"\n{name}, on the seven points: {fit.status}. {fit.reason}")
    rows = [[name, *line, " ".join(map(str, np.flatnonzero(kept) + 1))] for name, (line, kept) in found.items()]
    title = f"Seven points, of which 7 is the gross error. Discarded in turn: {np.add(dropped, 1).tolist()}"
    report.table(title, ("method", "slope", "intercept", "points kept"), rows)
    for name, (line, _) in found.items():
        axis.plot(
            (0, 10), np.polyval(line, (0, 10)), "--" if name == report.DEFAULT else "-", label=name, color=COLOURS[name]
        )
    axis.scatter(x, y, color=["grey"] * 6 + ["#d7301f"], zorder=3)
    axis.set(ylim=(-0.5, 5.5), xlabel="x", ylabel="y")
    return found


def true_residuals(problem):
    return sf.AbsolutePose(problem["R"], np.ravel(problem["t"])).residuals(problem["x"], problem["X"], problem["K"])


def location_problem(sources, landmarks, gross, rng):
    """With its gross errors last: generated, or picked from the matches of a real problem."""
    for _ in range(1000):
        if sources is None:
            problem = problems.generate("absolute_pose", rng, 4 * landmarks, 0.5, NOISE)
            true = problem["labels"]
        else:
            problem = sources[rng.integers(len(sources))]
            true = true_residuals(problem) < TRUE_WITHIN
        good, bad = (
            rng.permutation(np.flatnonzero(true)),
            rng.permutation(np.flatnonzero(true_residuals(problem) > GROSS_BEYOND)),
        )
        if len(good) >= landmarks - gross and len(bad) >= gross:
            return with_rows(problem, np.r_[good[: landmarks - gross], bad[:gross]]) | {"gross": gross}
    raise SystemExit(f"too few problems have {landmarks - gross} true matches and {gross} false ones")


def least_squares_pose(problem, kept):
    """Started at the truth, which only favours it."""

    def offsets(pose):
        image = (Rotation.from_rotvec(pose[:3]).apply(problem["X"][kept]) + pose[3:]) @ problem["K"].T
        return (image[:, :2] / image[:, 2:] - problem["x"][kept]).ravel()

    start = np.r_[Rotation.from_matrix(problem["R"]).as_rotvec(), np.ravel(problem["t"])]
    pose = least_squares(offsets, start, method="lm", x_scale="jac", max_nfev=200).x
    return sf.AbsolutePose(Rotation.from_rotvec(pose[:3]).as_matrix(), pose[3:])


def locate(problem):
    """By method: the true matches kept, the gross errors kept, the rotation error and the samples drawn."""
    arrays, rows = (problem["x"], problem["X"], problem["K"]), len(problem["x"])
    model, kept, _ = discard_worst(
        lambda kept: least_squares_pose(problem, kept), lambda pose: pose.residuals(*arrays), rows, TOLERANCE, 4
    )
    found = {DISCARDING: (model, kept, 0)}
    for name, options in (
        (RANSAC, sf.ransac_1981(TOLERANCE, MIN_SUPPORT) | {"confidence": 0.99}),
        (report.DEFAULT, {}),
    ):
        fit = sf.fit_absolute_pose(*arrays, **options)
        found[name] = fit.model, fit.inliers, fit.iterations
    outcomes = {}
    for name, (model, kept, samples) in found.items():
        error = np.inf if model is None else sf.metrics.rotation_error(model.R, problem["R"])
        outcomes[name] = kept[: -problem["gross"]].sum(), kept[-problem["gross"] :].sum(), error, samples
    return outcomes


def locations(title, chosen, axis):
    """Returns how many problems each method solved: no gross error kept, and most of the true matches."""
    outcomes, rows = [locate(problem) for problem in chosen], []
    true = np.array([len(problem["x"]) - problem["gross"] for problem in chosen])
    for name in COLOURS:
        kept, gross, errors, samples = np.array([outcome[name] for outcome in outcomes]).T
        solved = np.count_nonzero((gross == 0) & (kept > true / 2))
        rows.append(
            [
                name,
                solved,
                f"{kept.sum() / true.sum():.1%}",
                int(gross.sum()),
                np.median(errors),
                f"{samples.mean():.0f}",
            ]
        )
        axis.ecdf(np.clip(errors, 1e-3, 1e3), color=COLOURS[name], linestyle="--" if name == report.DEFAULT else "-")
    header = (
        "method",
        f"solved, of {len(chosen)}",
        "true matches kept",
        "gross errors kept",
        "median error (°)",
        "mean samples",
    )
    budgets = [sf.required_iterations(int(count), len(chosen[0]["x"]), 3) for count in true]
    exact, _, expected, _ = np.mean(budgets, axis=0)
    report.table(
        f"{title}. A clean sample takes {expected:.1f} draws on average, and {exact:.1f} for 99%", header, rows
    )
    report.logarithmic(axis)
    axis.set(xlim=(0.01, 200), xlabel="rotation error (°)", ylabel="share of problems within it")
    return {name: solved for name, solved, *_ in rows}


def main(arguments=None):
    parser = parser_for(__doc__, "ransac_1981.png")
    parser.set_defaults(count=50)
    given, rng = parser.parse_args(arguments), np.random.default_rng(0)
    sources = None if given.data is None else problems.read(given.data, "absolute_pose")
    titles = "Seven points", "20 landmarks, 5 gross errors", "30 landmarks, 6 to 18 gross errors"
    figure, axes = report.panels(titles)
    line(axes[0])
    locations(titles[1], [location_problem(sources, 20, 5, rng) for _ in range(given.count)], axes[1])
    locations(titles[2], [location_problem(sources, 30, rng.integers(6, 19), rng) for _ in range(given.count)], axes[2])
    report.save(figure, given.plot)


if __name__ == "__main__":
    main()
