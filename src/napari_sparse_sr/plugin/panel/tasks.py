"""Running one action at a time off the window's thread."""

import gc
import importlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from ...core.errors import Cancelled
from ...core.work import Progress, Work

_POLL_MS = 10


@contextmanager
def collector_paused() -> Iterator[None]:
    """Starting up and compiling make enough objects to set off full garbage collections, each of
    which would freeze the window for as long as it takes to visit all of napari."""
    # Someone else may be managing it. Python 3.12 itself freezes a few hundred objects.
    if not gc.isenabled() or gc.get_freeze_count() > 1000:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # with the next line, files the new objects as old without visiting them
        gc.unfreeze()
        gc.enable()


class Worker(QObject):
    """Runs functions of `actions`. A timer collects their results, so no thread touches Qt, and
    an action that outlives the panel has nothing to call."""

    progressed = Signal(object)
    failed = Signal(str)
    ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._task: tuple[Future, deque[Progress], Callable[[Any], Any]] | None = None
        events = self._events = [threading.Event()]
        self.destroyed.connect(lambda *_: events[0].set())

    @property
    def busy(self) -> bool:
        """Whether an action is running."""
        return self._task is not None

    def start(self, then: Callable[[Any], Any], action: str, *arguments: Any) -> None:
        """Run the named action in place of any other, and give its result to `then`."""
        self._events[0].set()
        self._events[0] = threading.Event()
        future: Future = Future()
        reports: deque[Progress] = deque()
        work = Work(progress=reports.append, cancel=self._events[0])

        def run() -> None:
            try:
                with collector_paused() if action == "warm_up" else nullcontext():
                    actions = importlib.import_module(".actions", __package__)
                    future.set_result(getattr(actions, action)(*arguments, work))
            except BaseException as error:
                future.set_exception(error)

        self._task = future, reports, then
        threading.Thread(target=run, name="sparse-sr-panel", daemon=True).start()
        self._timer.start(_POLL_MS)

    def cancel(self) -> None:
        """Let go of the action at once. It stops at its next check, and its result is dropped."""
        if self.busy:
            self._events[0].set()
            self._end()

    def _end(self) -> None:
        self._task = None
        self._timer.stop()
        self.ended.emit()

    def _poll(self) -> None:
        if self._task is None:
            return
        future, reports, then = task = self._task
        done = future.done()
        while reports and self._task is task:
            self.progressed.emit(reports.popleft())
        if done and self._task is task:
            self._end()
            try:
                then(future.result())
            except Cancelled:
                pass
            except Exception as error:
                self.failed.emit(explain(error))


def explain(error: BaseException) -> str:
    """An error as one line."""
    expected = isinstance(error, ValueError | OSError | MemoryError | ImportError)
    return " ".join((str(error) if expected else f"{type(error).__name__}: {error}").split())
