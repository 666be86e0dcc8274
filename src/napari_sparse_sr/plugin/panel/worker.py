"""Running one action at a time off the window's thread."""

import importlib
import logging
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, QTimer, Signal

from ...core.errors import Cancelled
from ...core.work import Progress, Work

_POLL_MS = 10


class _Later:
    """The module `actions`, which is imported only once one of its functions runs, on a thread."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def action(*arguments: Any) -> Any:
            return getattr(importlib.import_module(".actions", __package__), name)(*arguments)

        return action


if TYPE_CHECKING:
    from . import actions as actions
else:
    actions = _Later()


class Worker(QObject):
    """Runs functions on a thread. A timer collects their results, so no thread touches Qt, and
    an action that outlives the panel has nothing to call."""

    progressed = Signal(object)
    failed = Signal(str)
    changed = Signal()  # it has become busy, or free

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._task: tuple[Future, deque[Progress], Callable[[Any], Any]] | None = None
        events = self._events = [threading.Event()]

        def stop(*_: Any) -> None:
            events[0].set()

        self.destroyed.connect(stop)
        # This also keeps the garbage collector from emptying `stop` before PyQt has called it.
        weakref.finalize(self, stop)

    @property
    def busy(self) -> bool:
        """Whether an action is running."""
        return self._task is not None

    def start(
        self, then: Callable[[Any], Any], action: Callable[..., Any], *arguments: Any
    ) -> None:
        """Run `action(*arguments, work)` in place of any other, and give its result to `then`."""
        self._events[0].set()
        self._events[0] = threading.Event()
        future: Future = Future()
        reports: deque[Progress] = deque()
        work = Work(progress=reports.append, cancel=self._events[0])

        def run() -> None:
            try:
                future.set_result(action(*arguments, work))
            except BaseException as error:
                future.set_exception(error)

        self._task = future, reports, then
        threading.Thread(target=run, name="sparse-sr-panel", daemon=True).start()
        self._timer.start(_POLL_MS)
        self.changed.emit()

    def cancel(self) -> None:
        """Let go of the action at once. It stops at its next check, and its result is dropped."""
        if self.busy:
            self._events[0].set()
            self._end()

    def _end(self) -> None:
        self._task = None
        self._timer.stop()
        self.changed.emit()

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
    """An error as one line. Its traceback goes to the log."""
    logging.getLogger("napari_sparse_sr").debug("An action failed.", exc_info=error)
    expected = isinstance(error, ValueError | OSError | MemoryError | ImportError)
    return " ".join((str(error) if expected else f"{type(error).__name__}: {error}").split())
