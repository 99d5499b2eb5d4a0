"""The linear function through as many rows as it has coefficients."""

from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.solvers.batch import emit, pick
from sigmafree.solvers.elimination import eliminate


@kernel
def interpolate(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    m = samples.shape[1]
    system = packs(work)
    for i in range(m):
        for feature in range(m - 1):
            system[i, feature] = pick(rows, feature, samples, i)
        system[i, m - 1], system[i, m] = splat(1.0), pick(rows, m - 1, samples, i)
    eliminate(system, 0)
    for i in range(m):
        system[0, i] = system[i, m]
    return emit(models, 0, samples, splat(1.0) > 0.0, system[0, :m])
