"""Taking turns at the interpreter.

A thread that finds the GIL taken goes to sleep, and waking it takes longer than most kernels do. So a kernel that has
ended first watches a flag, which says that another of our threads is in Python. It is only a hint: the wait is short,
and the GIL still decides.
"""

import ctypes
import sys
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from sigmafree.jit.internals import cgutils

FLAG, YIELD = "sigmafree_turn", "sigmafree_yield"
PAUSES, LOOKS = 200, 4000  # A third of a millisecond in all. A pause lets the other thread run, if it shares the core.
WORD = ir.IntType(64)

_flag = ctypes.c_int64(0)
_yield = ctypes.windll.kernel32.SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
llvm.add_symbol(FLAG, ctypes.addressof(_flag))
llvm.add_symbol(YIELD, ctypes.cast(_yield, ctypes.c_void_p).value)


def _flag_in(builder: Any) -> Any:
    return builder.module.globals.get(FLAG) or ir.GlobalVariable(builder.module, WORD, FLAG)


def give_turn(builder: Any) -> None:
    builder.store_atomic(WORD(0), _flag_in(builder), "monotonic", 8)


def await_turn(builder: Any) -> None:
    flag, pause = (
        _flag_in(builder),
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), ()), YIELD),
    )
    with cgutils.for_range(builder, WORD(PAUSES)) as waiting:
        with (
            cgutils.for_range(builder, WORD(LOOKS)),
            builder.if_then(builder.icmp_signed("==", builder.load_atomic(flag, "monotonic", 8), WORD(0))),
        ):
            waiting.do_break()
        builder.call(pause, ())
    builder.store_atomic(WORD(1), flag, "monotonic", 8)
