"""Progress bars and messages."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core.errors import Notice

USER_ERRORS = (ValueError, OSError, MemoryError, ImportError)


def complain(message: object, kind: str = "error") -> None:
    """Print one line on standard error."""
    print(f"{kind}: {' '.join(str(message).split())}", file=sys.stderr)


@contextmanager
def notes_about(subject: object = None) -> Iterator[None]:
    """Show each warning as one line, even if an earlier file had the same one."""
    with warnings.catch_warnings():  # which also forgets what has been shown
        warnings.simplefilter("always", Notice)
        warnings.showwarning = lambda message, *_, **__: complain(
            message if subject is None else f"{subject}: {message}", "note"
        )
        yield


@contextmanager
def log_tracebacks(shown: bool) -> Iterator[logging.Logger]:
    """The package's log, which is printed with the libraries' warnings if it is to be shown."""
    log, handler = logging.getLogger("napari_sparse_sr"), logging.StreamHandler()
    level = log.level
    if shown:
        logging.root.addHandler(handler)
        log.setLevel(logging.DEBUG)
    try:
        yield log
    finally:
        logging.root.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[Any], None] | None]:
    """A progress callback that draws a bar, where there is a terminal to draw on."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=1)
        yield lambda done: bar.update(
            task, completed=done.fraction, description=escape(f"{label}: {done.stage}")
        )
