"""Where training problems come from: a generator, a folder, or a list."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sigmafree.arguments import task_of
from sigmafree.fitting.options import PER_ROW
from sigmafree.fitting.task import gather
from sigmafree.io.table import blaming
from sigmafree.learned.generators import GENERATORS, Example
from sigmafree.samplers.learned.description import widths_of

SUFFIXES = ".npy", ".npz"
CURVE_SUFFIX = ".curve.csv"


def files_in(folder: Path, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """A run's own learning curve may lie among them, and is no problem."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    paths = sorted(path for path in found if not (path.name.startswith(".") or path.name.endswith(CURVE_SUFFIX)))
    if not paths:
        raise ValueError(f"{folder} holds no problems: no file ends in {', '.join(suffixes)}")
    return paths


def _read(path: Path) -> Any:
    with blaming("it is not a NumPy file of numbers"):
        stored = np.load(path, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            return dict(stored)


def _example(model: Any, problem: Any) -> Example:
    problem = _read(problem) if isinstance(problem, Path) else problem
    if isinstance(problem, Mapping):
        arrays = tuple(array for name, array in problem.items() if name not in PER_ROW)
        return Example(model, arrays, {name: problem[name] for name in PER_ROW if name in problem})
    return Example(model, problem if isinstance(problem, tuple) else (problem,), {})


class Source:
    """Draws problems at random. `nouns` and `features` say what a policy trained on them can serve."""

    def __init__(
        self, model: Any, problems: str | PathLike[str] | Sequence[Any] | None, options: dict[str, Any]
    ) -> None:
        self.models, self.options = tuple(model) if isinstance(model, tuple | list) else (model,), options
        if isinstance(problems, str | PathLike):
            problems = files_in(Path(problems))
        self.problems = None if problems is None else list(problems)
        if self.problems == [] or not self.models:
            raise ValueError("there must be at least one model and one problem")
        if self.problems is None and not GENERATORS.keys() >= set(self.models):
            names = ", ".join(kind.__name__ for kind in GENERATORS)
            raise ValueError(f"problems can be generated only for {names}: give a folder of your own")
        self._check()

    def _check(self) -> None:
        """Every problem now, so that a bad one does not end a long run."""
        nouns, layouts, random = [], set(), np.random.default_rng(0)
        for model in self.models:
            for number, given in enumerate(self.problems or [None]):
                name = given if isinstance(given, Path) else f"problem {number}"
                try:
                    _, arrays, options = self._posed(model, given, random)
                    data = gather(task_of("train", model, arrays, options))
                except (TypeError, ValueError) as cause:
                    raise ValueError(f"{name}: {cause}") from cause
                self.features = 0 if data.features is None else data.features.shape[1]
                nouns.append(data.spec.noun)
                layouts.add((widths_of(data.spec), self.features))
                if len(layouts) > 1:
                    raise ValueError(f"{name}: its arrays or features have other columns than those before it")
        self.nouns = list(dict.fromkeys(nouns))

    def _posed(self, model: Any, given: Any, random: np.random.Generator) -> Example:
        example = GENERATORS[model](model, random) if self.problems is None else _example(model, given)
        return example._replace(options=example.options | self.options)

    def draw(self, random: np.random.Generator) -> Example:
        model = self.models[random.integers(len(self.models))]
        return self._posed(model, self.problems and self.problems[random.integers(len(self.problems))], random)
