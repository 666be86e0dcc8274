import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c"}
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}


@pytest.mark.parametrize(
    "settings", [AVX2, GENERIC, {"NUMBA_BOUNDSCHECK": "1"}], ids=["avx2", "generic", "bounds"]
)
def test_kernels_are_right_however_they_are_compiled(settings, tmp_path):
    if settings is AVX2 and not llvm.get_host_cpu_features().get("avx512f"):
        pytest.skip("only a processor with AVX-512 runs other code than this by default")
    tests = Path(__file__).parents[1]
    files = [
        tests / "methods" / "test_against_references.py",
        tests / "tasks" / "enlarge" / "test_promises.py",
    ]
    if "NUMBA_BOUNDSCHECK" in settings:
        files.append(tests / "methods" / "test_trees.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        *files,
        "-k",
        "kernels or freshly or random_cases",
    ]
    environment = os.environ | settings | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
