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

import sigmafree as sf

BUDGETS = 100, 1000, 10_000  # Ours stands at its default in place of the last.


def ours(task, p, budget):
    arrays, limit = (p[name] for name in problems.INPUTS[task]), None if budget == BUDGETS[-1] else budget
    fit = getattr(sf, f"fit_{task}")(*arrays, quality=p.get("quality"), max_iterations=limit)
    return problems.answer_of(fit.model) if fit else None


def theirs(peer, threshold, task, p, budget):
    try:
        return peer(task, p, threshold, budget)
    except cv2.error:
        return None


def best_first(p):
    order = np.argsort(-p["quality"], kind="stable") if "quality" in p else slice(None)
    return {name: value[order] if name in problems.PER_MATCH else value for name, value in p.items()}


def measure(call, task, cases, budget):
    """The AUC in percent, the mean milliseconds, and the percentage of answers that are off by four times the limit."""
    for p in cases[:: len(cases) // 8 + 1]:
        call(task, p, 10)
    start = time.process_time()
    answers = [call(task, p, budget) for p in cases]
    milliseconds = 1000 * (time.process_time() - start) / len(cases)
    with np.errstate(all="ignore"):
        errors = np.array([problems.error(task, answer, p) for answer, p in zip(answers, cases, strict=True)])
    given = errors[[answer is not None for answer in answers]]
    return (
        100 * sf.metrics.auc(errors, problems.LIMITS[task]),
        milliseconds,
        100 * np.mean(~(given < 4 * problems.LIMITS[task])),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(PEERS))
    parser.add_argument("--data", type=Path, help="without it, problems are generated")
    parser.add_argument("--every", type=int, default=1, help="take every n-th of the two-view problems")
    parser.add_argument("--plot", type=Path, default=Path("accuracy.png"))
    args = parser.parse_args()
    cv2.setNumThreads(1)

    figure, axes = plt.subplots(
        1, len(args.tasks), figsize=(3 * len(args.tasks), 3), layout="constrained", squeeze=False
    )
    print("| Task | Library | 100 samples | 1,000 | Full budget | Grossly wrong |\n" + "| --- " * 6 + "|")
    for task, panel in zip(args.tasks, axes[0], strict=True):
        cases = problems.load(args.data, task)[:: args.every if task in ("relative_pose", "fundamental") else 1]
        ranked = list(map(best_first, cases))
        contenders = {"sigmafree": (ours, cases)}
        contenders |= {name: (partial(theirs, *peer), ranked) for name, peer in PEERS[task].items()}
        for name, (call, given) in contenders.items():
            aucs, times, gross = zip(*(measure(call, task, given, budget) for budget in BUDGETS), strict=True)
            cells = " | ".join(f"{auc:.1f} in {ms:.2f} ms" for auc, ms in zip(aucs, times, strict=True))
            print(f"| {task} | {name} | {cells} | {gross[-1]:.1f}% |", flush=True)
            panel.semilogx(times, aucs, "o-", label=name, color={"sigmafree": "C3", "OpenCV": "C2"}.get(name, "C0"))
        panel.set(title=f"{task.replace('_', ' ')} ({len(cases)})", xlabel="mean CPU time, ms")
        panel.xaxis.set_minor_formatter(plt.NullFormatter())
        panel.legend()
    axes[0, 0].set_ylabel("AUC, %")
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
