"""Tunes the constants that real matches decide, on half A of the scenes, and then reports both halves.

python benchmarks/tuning.py --data FOLDER [CONSTANT ...]

Each constant in turn moves by a factor, for as long as that gains more than the seeds' noise. Kernels hold their
constants, so each trial edits a copy of the package and compiles it: about a minute.
"""

import argparse
import ast
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import problems

import sigmafree

SUITES = "relative_pose", problems.LEARNED, "fundamental", "homography", "absolute_pose"
SEEDS, FACTOR = (0, 1), 1.5
CLEAR_GAIN = 0.15  # In the suites' mean AUC: about two standard errors over the seeds.
CONSTANTS = {
    "core/interfaces.py": "INDEPENDENT_ROWS",
    "core/loss.py": "LOSS_WIDTH LOSS_CUT",
    "core/spec.py": "MIN_WIDTH",
    "data/ranking.py": "SURE_SAMPLES MIN_WEIGHT MIN_HIGH_LEVERAGE_WEIGHT",
    "engine/polish.py": "MAX_LEVERAGE TAILS_WIDTH",
    "fitting/one_camera.py": "UNEQUAL TIE OWN_SHARE",
    "fitting/rivals.py": "PRIOR_WEIGHT",
    "models/relative_pose.py": "SEARCHED_PARALLAX",
    "priors/agreement.py": "NO_VOTES PER_VOTE MAX_VOTES REACH HIGH_LEVERAGE_REACH",
    "priors/local_affine.py": "TOLERANCE",
    "scores/scale_free.py": "PRIOR_SCALE",
}
HOMES = {name: file for file, names in CONSTANTS.items() for name in names.split()}


def scaled(source, name, factor):
    """The text of a module, with one of its constants so many times as large."""
    tree = ast.parse(source)
    for line in (node for node in tree.body if isinstance(node, ast.Assign)):
        several = isinstance(line.targets[0], ast.Tuple) and isinstance(line.value, ast.Tuple)
        targets, values = (line.targets[0].elts, line.value.elts) if several else (line.targets, [line.value])
        for target, value in zip(targets, values, strict=True):
            if getattr(target, "id", None) == name:
                old, lines = ast.unparse(value), source.splitlines(keepends=True)
                new, text = f"type({old})(({old}) * {factor})", lines[value.lineno - 1]
                lines[value.lineno - 1] = text[: value.col_offset] + new + text[value.end_col_offset :]
                return "".join(lines)
    raise SystemExit(f"{name} is not a constant of {HOMES.get(name)}")


def aucs_on(folder, half):
    for name in SUITES:
        task, cases = problems.suite(folder, name)
        cases = [p for p in cases if problems.is_in_half_a(p) == (half == "A")]
        answers = [problems.solved(task, p, seed=seed) for seed in SEEDS for p in cases]
        yield problems.auc(task, problems.errors_of(task, answers, cases * len(SEEDS)))


def trial(copy, factors, folder, half):
    for file in CONSTANTS:
        source = (Path(sigmafree.__file__).parent / file).read_text("utf-8")
        for name in (name for name in factors if HOMES[name] == file):
            source = scaled(source, name, factors[name])
        (copy / "sigmafree" / file).write_text(source, "utf-8")
    command = sys.executable, __file__, "--data", folder, "--measure", half
    return np.array(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(copy)}).split(), float)


def tuned(names, score):
    """The factors that coordinate ascent gives those constants that gain from one."""
    factors, best = {}, score({})
    for name in names:
        for step in (FACTOR, 1 / FACTOR):
            while True:
                moved = factors | {name: factors.get(name, 1) * step}
                gain = score(moved) - best
                print(f"{name} x {moved[name]:.2f}: {gain:+.2f}", flush=True)
                if gain < CLEAR_GAIN:
                    break
                factors, best = moved, best + gain
            if name in factors:
                break
    return factors


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("constants", nargs="*", default=list(HOMES))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--measure", choices="AB", help="only print each suite's AUC on this half")
    args = parser.parse_args()
    if args.measure:
        print(*aucs_on(args.data, args.measure))
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(Path(sigmafree.__file__).parent, Path(folder) / "sigmafree").parent
        factors = tuned(args.constants, lambda factors: trial(copy, factors, args.data, "A").mean())
        print("Factors:", factors or "none gains", "\nSuites:", *SUITES)
        for half in "AB":
            print(half, "before", trial(copy, {}, args.data, half).round(1))
            print(half, "after ", trial(copy, factors, args.data, half).round(1))


if __name__ == "__main__":
    main()
