"""What each part adds to the paper's score, and what PoseLib gains from our ranking of the matches. Prints Markdown.

python benchmarks/ablation.py [--data FOLDER] [--every N] [TASK ...]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import problems
from peers import PEERS

import sigmafree as sf

SAMPLES = 1000
# Each line undoes one more default. Read from the bottom, each adds one part.
UNJUDGED = {"max_iterations": SAMPLES, "verdict": False}
PLAIN_FIT = UNJUDGED | {"refine": "once"}
NO_PRIORS = PLAIN_FIT | {"prior": sf.priors.Equal(), "sampler": sf.samplers.Uniform(), "merge_repeats": False}
PAPER = NO_PRIORS | {"score": sf.scores.ScaleFree(half_width=10, prior=(1, 0.25))}
STEPS = {
    "The paper's score": PAPER,
    "+ the adaptive width": NO_PRIORS,
    "+ the priors": PLAIN_FIT,
    "+ the final fit": UNJUDGED,
    "+ the verdict and the full budget: the default": {},
}


class Watched(sf.priors.Prior):
    """The default prior, which also notes the order that it puts the rows in."""

    order = None

    def belief(self, data):
        belief = sf.priors.Agreement().belief(data)
        self.order = data.source[np.argsort(-belief.probabilities, kind="stable")]
        return belief


def by_our_prior(task, p):
    prior = Watched()
    problems.solved(task, p, prior=prior, max_iterations=1, refine="none", merge_repeats=False)
    if prior.order is None:
        return problems.best_first(p)
    return problems.reordered(p, prior.order) | {"quality": None}  # Having the key tells a peer to use the order.


def column(suite, task, cases):
    call, threshold = PEERS[suite]["PoseLib"]
    solvers = {name: partial(problems.solved, task, **options) for name, options in STEPS.items()}
    solvers["PoseLib, by quality"] = lambda p: call(task, problems.best_first(p), threshold, SAMPLES)
    solvers["PoseLib, by our ranking"] = lambda p: call(task, by_our_prior(task, p), threshold, SAMPLES)
    errors = {name: problems.errors_of(task, map(solve, cases), cases) for name, solve in solvers.items()}
    return {name: f"{problems.auc(task, e):.1f} ({problems.halves(task, e, cases)})" for name, e in errors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=[name for name, peers in PEERS.items() if "PoseLib" in peers])
    parser.add_argument("--data", type=Path, help="without it, problems are generated")
    parser.add_argument("--every", type=int, default=1, help="take every n-th of the two-view problems")
    args = parser.parse_args()

    suites = problems.available(args.data, args.tasks)
    columns = [column(suite, *problems.suite(args.data, suite, args.every)) for suite in suites]
    print("| | " + " | ".join(suite.replace("_", " ").capitalize() for suite in suites) + " |")
    print("| --- " * (len(suites) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} | " + " | ".join(cells[name] for cells in columns) + " |")


if __name__ == "__main__":
    main()
