import numpy as np
import pytest

from sigmafree.jit.algebra import decay
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.eigen import diagonalise
from sigmafree.jit.lanes import packs, rough_log2
from sigmafree.jit.sorting import select, sort_pairs
from sigmafree.solvers.polynomial import real_roots


@stage
def elementwise(x: Vector, out: Matrix) -> None:
    for j in range(len(x) // 8):
        packs(out)[0, j], packs(out)[1, j] = decay(packs(x)[j]), rough_log2(packs(x)[j])


@stage
def roots_of(polynomials: Matrix, roots: Matrix) -> int:
    return real_roots(packs(polynomials.ravel()), packs(roots.ravel()))


@stage
def sort_and_select(keys: Vector, values: Vector, spare: Vector, rank: int) -> float:
    sort_pairs(keys, values)
    return select(spare, rank)


def test_decay_and_log():
    x, out = np.r_[np.geomspace(1e-9, 1e3, 798), np.inf, np.nan], np.empty((2, 800))
    elementwise.run(x, out)
    np.testing.assert_allclose(out[0], np.nan_to_num(np.exp(-x)), atol=2e-6)
    np.testing.assert_allclose(out[1, :-2], np.log2(x[:-2]), atol=0.09)


@pytest.mark.parametrize("degree", [3, 4, 6, 10])
def test_real_roots_match_the_companion_matrix(rng, degree):
    for _ in range(20):
        polynomials, roots = rng.normal(size=(degree + 1, 8)), np.empty((degree, 8))
        most = roots_of.run(polynomials, roots)
        for polynomial, found in zip(polynomials.T, roots[:most].T, strict=True):
            expected = np.roots(polynomial[::-1])
            np.testing.assert_allclose(found[~np.isnan(found)], np.sort(expected[expected.imag == 0].real), rtol=1e-7)


@pytest.mark.parametrize("length", [1, 2, 13, 500])
def test_sorting_and_selection(rng, length):
    original, rank = np.round(rng.normal(size=length), 1), rng.integers(length)
    keys, values = original.copy(), -original
    assert sort_and_select.run(keys, values, original.copy(), rank) == np.sort(original)[rank]
    assert np.array_equal(keys, np.sort(original))
    assert np.array_equal(values, -keys)


@stage
def axes_of(M: Matrix) -> Matrix:
    return diagonalise(M)


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_eigenvalues_are_lapacks_and_rise(rng, size):
    for rank in list(range(size + 1)) * 10:
        root = rng.normal(size=(size, rank)) * 10 ** rng.uniform(-3, 0, rank)
        axes = axes_of.run(M := (given := root @ root.T).copy())
        np.testing.assert_allclose(M.diagonal(), np.linalg.eigvalsh(given), atol=1e-13)
        np.testing.assert_allclose(axes.T * M.diagonal() @ axes, given, atol=1e-13)
