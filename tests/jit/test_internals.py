import os
import re
import subprocess
import sys

import pytest

from sigmafree.core import interfaces
from sigmafree.jit.cache import PACKAGE
from sigmafree.jit.pointers import address_of
from sigmafree.models import plane

# As if a release of Numba had moved the names that only save time.
WITHOUT = """
import numba.core.caching, numba.core.codegen, numba.core.registry
import numba
numba.njit(lambda: 0)()
del numba.core.caching.CompileResultCacheImpl
real, numba.core.codegen.JITCodeLibrary = numba.core.codegen.JITCodeLibrary, None
import sigmafree.jit.compile
numba.core.codegen.JITCodeLibrary = real
assert sigmafree.jit.compile._compile_helper is numba.njit
import sigmafree as sf
print(sf.fit_line([[x, 2 * x + 0.01 * (x % 3)] for x in range(20)] + [[3, 30]]).n_inliers)
"""


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def test_private_names_stay_in_one_file():
    private = re.compile(r"numba\.(core|np|cpython)|\._cache\b|\.overloads\b|call_conv|\"_nrt\"")
    assert [path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text("utf-8"))] == ["internals.py"]


def test_numbas_own_behaviour_takes_over():
    done = python(WITHOUT)
    assert done.stdout.strip() == "20", done.stderr


def test_a_kernel_must_match_its_slot():
    with pytest.raises(TypeError, match=r"jacobian .* slot squared_residuals"):
        address_of(plane.jacobian, interfaces.squared_residuals)


def test_numba_switched_off_is_explained():
    done = python("import sigmafree as sf; sf.fit_line([[0, 0], [1, 1], [2, 2]])", NUMBA_DISABLE_JIT="1")
    assert "unset NUMBA_DISABLE_JIT" in done.stderr.splitlines()[-1]
