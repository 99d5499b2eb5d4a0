"""What cones and tori share. Each is a profile turned about an axis: the vector is a line's, then two numbers."""

from typing import Any

import numpy as np

from sigmafree.core.spec import Kernels, ModelSpec, Solver
from sigmafree.jit.algebra import Triple
from sigmafree.jit.compile import Kernel, inlined
from sigmafree.jit.lanes import Lanes, sqrt
from sigmafree.jit.pointers import address_of
from sigmafree.models.points import ROUND_AREA_FACTOR, shape_spec
from sigmafree.solvers import descent

# A thin shape can fold around the noise of a curve. Its rows then lie up to this many of its variances from that curve.
FOLDED = 8.0
BATCH = 32


@inlined
def from_axis(local: Triple) -> Lanes:
    return sqrt(local[0] * local[0] + local[1] * local[1] + 1e-300)


@inlined
def put_axis_terms(terms: Any, j: int, local: Triple, outwards: Lanes, upwards: Lanes) -> None:
    """The derivatives along an axis's four directions, from the surface's normal in the plane of the profile."""
    for c in range(2):
        inward = -outwards * local[c] / from_axis(local)
        terms[1 + 2 * c, 0, j], terms[2 + 2 * c, 0, j] = inward, inward * local[2] + upwards * local[c]


def revolved_specs(
    noun: str, kernels: Kernels, values: Kernel[Any, Any], with_normals: Solver, *codec: Any, **facts: Any
) -> tuple[ModelSpec, ModelSpec]:
    """Without normals, where samples descend on the distances that `values` gives; and with them."""
    spec = shape_spec(
        noun, kernels, *codec, 3, axis=3, area_factor=ROUND_AREA_FACTOR, with_normals=with_normals, **facts
    )  # type: ignore[call-arg]
    return (
        spec._replace(constants=lambda frame: np.array([address_of(values, descent.values)], float)),
        spec.on_normals()._replace(iterations=30_000),
    )
