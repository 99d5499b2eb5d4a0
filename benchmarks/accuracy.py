"""Accuracy against CPU time, beside peers that are told their best threshold. Prints Markdown, and draws a plot.

python benchmarks/accuracy.py [--data FOLDER] [--every N] [--plot FILE] [TASK ...]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import matplotlib.pyplot as plt
import numpy as np
import problems
from peers import PEERS

BUDGETS = 100, 1000, 10_000  # Ours stands at its default in place of the last.


def ours(task, p, budget):
    return problems.solved(task, p, max_iterations=None if budget == BUDGETS[-1] else budget)


def theirs(peer, threshold, task, p, budget):
    try:
        return peer(task, p, threshold, budget)
    except cv2.error:
        return None


def measure(call, task, cases, budget):
    """The errors, the mean milliseconds, and the percentage of answers that are off by four times the limit."""
    for p in cases[:: len(cases) // 8 + 1]:
        call(task, p, 10)
    start = time.process_time()
    answers = [call(task, p, budget) for p in cases]
    milliseconds = 1000 * (time.process_time() - start) / len(cases)
    errors = problems.errors_of(task, answers, cases)
    given = errors[[answer is not None for answer in answers]]
    return errors, milliseconds, 100 * np.mean(~(given < 4 * problems.LIMITS[task]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(PEERS))
    parser.add_argument("--data", type=Path, help="without it, problems are generated")
    parser.add_argument("--every", type=int, default=1, help="take every n-th of the two-view problems")
    parser.add_argument("--plot", type=Path, default=Path("accuracy.png"))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    suites = problems.available(args.data, args.tasks)

    figure, axes = plt.subplots(1, len(suites), figsize=(3 * len(suites), 3), layout="constrained", squeeze=False)
    print("| Task | Library | 100 samples | Quick: 1,000 | Full budget | Half A / B | Grossly wrong |")
    print("| --- " * 7 + "|")
    for suite, panel in zip(suites, axes[0], strict=True):
        (task, cases), title = problems.suite(args.data, suite, args.every), suite.replace("_", " ")
        ranked = list(map(problems.best_first, cases))
        contenders = {"sigmafree": (ours, cases)}
        contenders |= {name: (partial(theirs, *peer), ranked) for name, peer in PEERS[suite].items()}
        for name, (call, given) in contenders.items():
            errors, times, gross = zip(*(measure(call, task, given, budget) for budget in BUDGETS), strict=True)
            aucs, halves = [problems.auc(task, each) for each in errors], problems.halves(task, errors[-1], cases)
            cells = " | ".join(f"{auc:.1f} in {ms:.2f} ms" for auc, ms in zip(aucs, times, strict=True))
            print(f"| {title} | {name} | {cells} | {halves} | {gross[-1]:.1f}% |", flush=True)
            panel.semilogx(times, aucs, "o-", label=name, color={"sigmafree": "C3", "OpenCV": "C2"}.get(name, "C0"))
        panel.set(title=f"{title} ({len(cases)})", xlabel="mean CPU time, ms")
        panel.xaxis.set_minor_formatter(plt.NullFormatter())
        panel.legend()
    axes[0, 0].set_ylabel("AUC, %")
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
