"""Array annotations. Each carries the Numba type that a kernel is compiled for."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numba import types
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = Annotated[NDArray[np.float64], types.float64[::1]]
Matrix: TypeAlias = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Tensor: TypeAlias = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Indices: TypeAlias = Annotated[NDArray[np.int64], types.int64[::1]]
IndexMatrix: TypeAlias = Annotated[NDArray[np.int64], types.int64[:, ::1]]
Mask: TypeAlias = Annotated[NDArray[np.bool_], types.boolean[::1]]
RandomState: TypeAlias = Annotated[NDArray[np.uint64], types.uint64[::1]]
