"""Seeded hostile inputs for every model. It runs as a script, in a process that has Numba's bounds checks on."""

import warnings

import numpy as np
from scenes import NAMES, scene

import sigmafree as sf

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e308, -1e200, 1e149, 1e30, 1e-170, 5e-324]
SAMPLERS = [None, None, None, sf.samplers.Uniform(), sf.samplers.Prosac()]


def spoil(array, rng):
    match rng.integers(9):
        case 0:
            array[rng.random(array.shape) < rng.random()] = rng.choice(SPECIAL)
        case 1:
            array[rng.random(len(array)) < 0.1] = rng.choice(SPECIAL)
        case 2:
            array *= 10.0 ** rng.integers(-300, 300)
        case 3:
            array[:] = np.round(array * rng.integers(1, 6))
        case 4:
            array[rng.random(len(array)) < rng.random()] = array[:1]
        case 5:
            array.T[:1] = rng.choice(SPECIAL)
        case 6:
            array *= 10.0 ** rng.integers(-40, 40, array.shape)
        case 7:
            array += 10.0 ** rng.integers(20)


def check(name, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([*range(12), 17, 40, 64, 150, 150, 150, 5000])
    inliers = rng.integers(rows + 1)
    case = scene(name, rng, inliers, rows - inliers, rng.choice([0, 1e-3]))
    for array in case.arrays:
        spoil(array, rng)
    quality = rng.normal(size=rows)
    spoil(quality, rng)
    options = {"quality": quality, "sampler": rng.choice(SAMPLERS), "max_iterations": 200, "seed": seed}
    options |= rng.choice(
        [{}, {}, {}, {"threshold": 10.0 ** rng.integers(-9, 9)}, {"refine": "once"}, {"verdict": False}]
    )
    with warnings.catch_warnings(action="error"):
        fit = case.fit(**options)
        assert len(fit.inliers) == len(fit.residuals) == len(fit.probabilities) == rows
        assert not np.isnan(fit.residuals).any()
        assert fit.to_json()
    if fit:
        assert all(np.isfinite(getattr(fit.model, field)).all() for field in fit.model.parameters)
        assert 0 < fit.sigma < np.inf


if __name__ == "__main__":
    import sys

    for name in NAMES:
        for seed in range(int(sys.argv[1])):
            try:
                with np.errstate(over="ignore", under="ignore", invalid="warn"):
                    check(name, seed)
            except Exception as fault:
                fault.add_note(f"in {name} with seed {seed}")
                raise
    print("survived")
