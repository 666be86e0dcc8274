"""A folder of models that were fitted on demand, which any number of runs may share."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from ..core.work import Work
from ..io.model_file import SUFFIX, StoredModel, load

FOLDER_VARIABLE = "SPARSE_SR_CACHE"
_PREFIX = "fitted-"  # no other file in the folder is ever removed
_MOST_FILES, _MOST_IN_MEMORY = 200, 32
_log = logging.getLogger(__name__)
_in_memory: dict[Path, StoredModel] = {}


def cache_folder() -> Path:
    """Where fitted models are kept: `SPARSE_SR_CACHE`, or else the user's cache folder."""
    named = os.environ.get(FOLDER_VARIABLE)
    return Path(named) if named else platformdirs.user_cache_path("napari-sparse-sr") / "models"


def cached(key: str, fit: Callable[[], StoredModel], work: Work) -> StoredModel:
    """The model that is kept under `key`; if there is none, the one that `fit` makes.

    Of several threads or processes that want the same model, one fits it while the others wait.
    A damaged file is replaced. If the folder cannot be written, the model is kept in memory only.
    """
    path = cache_folder() / f"{_PREFIX}{key}{SUFFIX}"
    model = _in_memory.get(path) or _read(path)
    if model is None:
        with _locked(path.with_suffix(".lock"), work):
            if (model := _in_memory.get(path) or _read(path)) is None:
                model = _in_memory[path] = fit()
                _write(model, path)
    _in_memory[path] = model
    for old in list(_in_memory)[:-_MOST_IN_MEMORY]:
        _in_memory.pop(old, None)
    return model


def _read(path: Path) -> StoredModel | None:
    try:
        model = load(path)
    except (OSError, ValueError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # the files that were used last are the ones that are kept
    return model


def _write(model: StoredModel, path: Path) -> None:
    try:
        model.save(path, overwrite=True)
    except OSError as error:
        _log.warning("The fitted model could not be kept in %s: %s", path.parent, error)
        return
    with contextlib.suppress(OSError):  # another run may be tidying too
        ours = path.parent.glob(f"{_PREFIX}*{SUFFIX}")
        for old in sorted(ours, key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()
            old.with_suffix(".lock").unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(path: Path, work: Work) -> Iterator[None]:
    """Hold a lock that the system frees if its holder dies; go on without it if there can be none.

    The lock only saves work: files are written atomically, and every run fits the same model.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while True:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0.2)
        except Timeout:
            work.report(0, "Waiting for another run to fit the model")
            continue
        except (OSError, NotImplementedError):
            _log.debug("%s cannot be locked", path, exc_info=True)
        break
    try:
        yield
    finally:
        lock.release()
