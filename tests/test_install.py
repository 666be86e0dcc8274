import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_sparse_sr as sr


@pytest.mark.skipif(sys.platform == "win32", reason="the home folder is found another way")
def test_it_runs_with_nowhere_to_cache(tmp_path):
    """Files stand where the cache folders would go, which stops even root from making them."""
    copy = tmp_path / "napari_sparse_sr"
    shutil.copytree(
        Path(sr.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__", "anr-cascade*")
    )
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    environment = {key: value for key, value in os.environ.items() if "CACHE" not in key} | {
        "HOME": os.devnull
    }
    code = (
        "import numpy, napari_sparse_sr as sr; "
        "print(sr.__file__, sr.upscale(numpy.eye(9), 2).shape)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert output.strip() == f"{copy / '__init__.py'} (18, 18)"
