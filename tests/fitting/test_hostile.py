import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_no_input_crashes_or_hangs_a_kernel_with_bounds_checks_on():
    paths = os.pathsep.join(map(str, (HERE.parents[1] / "benchmarks", *sys.path)))
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": paths}
    command = [sys.executable, HERE / "hostile.py", "200"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.stdout.strip() == "survived", done.stderr
