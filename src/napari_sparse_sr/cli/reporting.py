"""Progress bars and messages."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

USER_ERRORS = (ValueError, OSError, MemoryError, ImportError)


def complain(message: object, kind: str = "error") -> None:
    """One line on standard error."""
    print(f"{kind}: {' '.join(str(message).split())}", file=sys.stderr)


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
        yield lambda done: bar.update(task, completed=done.fraction)
