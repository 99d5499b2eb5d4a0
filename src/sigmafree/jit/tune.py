import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

VALUES = np.full(200, np.nan)
llvm.add_symbol("SF_TUNE", VALUES.ctypes.data)


@intrinsic
def T(_t, i, d):
    def emit(c, b, s, v):
        g = b.module.globals.get("SF_TUNE") or ir.GlobalVariable(b.module, ir.DoubleType(), "SF_TUNE")
        x = b.load(b.gep(g, [v[0]]))
        return b.select(b.fcmp_unordered("uno", x, x), v[1], x)

    return types.float64(types.int64, types.float64), emit


def PT(i, d):
    return d if VALUES[i] != VALUES[i] else VALUES[i]
