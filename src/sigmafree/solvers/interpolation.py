"""The linear function through as many rows as it has coefficients."""

from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.solvers.batch import emit, pick
from sigmafree.solvers.elimination import eliminate


@kernel
def interpolate(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """With no more rows in a sample than features, the intercept is zero."""
    m, features = samples.shape[1], len(rows) - 1
    system = packs(work)
    for i in range(m):
        for column in range(m):
            system[i, column] = pick(rows, column, samples, i) if column < features else splat(1.0)
        system[i, m] = pick(rows, features, samples, i)
    eliminate(system, 0)
    for i in range(m):
        system[0, i] = system[i, m]
    system[0, m] = splat(0.0)
    return emit(models, 0, samples, splat(1.0) > 0.0, system[0, : features + 1])
