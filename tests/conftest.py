import atexit
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from napari_sparse_sr.methods import METHODS
from napari_sparse_sr.training import on_demand


def _provide_display():
    """Start Xvfb where there is no display. Without it, Qt runs offscreen and window tests skip."""
    if sys.platform != "linux" or os.environ.get("DISPLAY"):
        return True
    if shutil.which("Xvfb") is None:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        return False
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-noreset"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    atexit.register(server.terminate)
    os.environ["DISPLAY"] = f":{int(server.stdout.readline())}"
    os.environ["QT_QPA_PLATFORM"] = "xcb"
    return True


os.environ["NAPARI_CONFIG"] = ""  # leaves the user's napari settings alone
HAS_WINDOW = _provide_display()


@pytest.fixture
def viewer(qapp):
    """A real window."""
    if not HAS_WINDOW:
        assert not os.environ.get("CI"), "CI must have Xvfb"
        pytest.skip("needs a display or Xvfb")
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1280, 800)
    yield viewer
    viewer.close()


@pytest.fixture(scope="session")
def shared():
    """The folder of real data."""
    folder = os.environ.get("SPARSE_SR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs SPARSE_SR_DATA")
    return Path(folder)


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture(autouse=True)
def own_data_folder(monkeypatch, tmp_path_factory):
    """Keep the panel's recent models out of the user's folder."""
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: folder)


@pytest.fixture(autouse=True, scope="session")
def own_model_cache(tmp_path_factory):
    """Keep fitted models out of the user's cache, in subprocesses too, and fit them briefly."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARSE_SR_CACHE", str(tmp_path_factory.mktemp("models")))
        patch.setattr("napari_sparse_sr.training.on_demand.EFFORT", 0.05)
        yield


def pytest_collection_modifyitems(items):
    """Spread the tests that compile everything again, so that workers do not finish on them."""
    slow = [item for item in items if item.path.name == "test_processors.py"]
    for count, item in enumerate(slow):
        items.remove(item)
        items.insert(count * len(items) // 5, item)


@pytest.fixture
def fits(monkeypatch, tmp_path):
    """An empty cache, and the list of the fits that are made, which learn nothing."""
    made = []

    def fit(fitting, work):
        work.report(0.5, "Fitting")
        made.append(fitting)
        return fitting.start.arrays

    monkeypatch.setenv("SPARSE_SR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(on_demand.Fitting, "fit", fit)
    return made
