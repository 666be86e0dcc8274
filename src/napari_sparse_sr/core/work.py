"""Threads, progress and cancelling, shared by enlarging and training."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from .errors import Cancelled

T = TypeVar("T")
R = TypeVar("R")


class Progress(NamedTuple):
    """What a `progress` callback receives.

    Attributes
    ----------
    fraction
        How much of the work is done, from 0 to 1.
    stage
        What is being done, in a word or two.
    error
        In training, the error that is being lowered.
    """

    fraction: float
    stage: str
    error: float | None = None


def available_threads() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Work:
    """A job's thread count, its progress callback and its cancel event."""

    threads: int = field(default_factory=available_threads)
    progress: Callable[[Progress], Any] | None = None
    cancel: threading.Event | None = None
    start: float = 0.0
    share: float = 1.0

    def check(self) -> None:
        """Raise `Cancelled` if the caller asked to stop."""
        if self.cancel is not None and self.cancel.is_set():
            raise Cancelled("Cancelled.")

    def report(self, fraction: float, stage: str, error: float | None = None) -> None:
        """Tell the caller how far this part has come, and stop if asked to."""
        if self.progress is not None:
            self.progress(Progress(self.start + self.share * fraction, stage, error))
        self.check()

    def part(self, start: float, stop: float) -> "Work":
        """The same job, reporting into the given span of this part's progress."""
        return replace(
            self, start=self.start + self.share * start, share=self.share * (stop - start)
        )

    def parts(self, count: int) -> list["Work"]:
        """Divide the span of progress into equal parts."""
        return [self.part(at / count, (at + 1) / count) for at in range(count)]

    def quiet(self) -> "Work":
        """The same job, reporting nothing."""
        return replace(self, progress=None)

    def stream(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` in order, computed a few items ahead on the threads."""

        def run(item: T) -> R:
            self.check()
            return function(item)

        if self.threads == 1 or (isinstance(items, Sized) and len(items) < 2):
            yield from map(run, items)
            return
        pending: deque[Future[R]] = deque()
        pool = ThreadPoolExecutor(self.threads, "sparse-sr")
        try:
            for item in items:
                pending.append(pool.submit(run, item))
                if len(pending) > 2 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def each(self, function: Callable[[T], Any], items: Sequence[T], stage: str) -> None:
        """Call `function` on every item, in any order, and report as they are done.

        The calling thread takes its share, so a short job starts at once and on one thread fewer.
        """
        left, done, errors = deque(items), deque[None](), deque[BaseException]()

        def run_one() -> bool:
            self.check()
            try:
                item = left.popleft()
            except IndexError:
                return False
            function(item)
            done.append(None)
            return True

        def assist() -> None:
            try:
                while run_one():
                    pass
            except BaseException as error:
                left.clear()
                errors.append(error)

        others = range(min(self.threads, len(items)) - 1)
        assistants = [threading.Thread(target=assist, name="sparse-sr") for _ in others]
        for thread in assistants:
            thread.start()
        reported = 0
        try:
            while run_one():
                while reported < len(done):
                    reported += 1
                    self.report(reported / len(items), stage)
        finally:
            left.clear()
            for thread in assistants:
                thread.join()
        if errors:
            raise errors[0]
        if reported < len(items):
            self.report(1, stage)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`[function(item) for item in items]`, on the threads."""
        return list(self.stream(function, items))

    def split(self, function: Callable[[slice], R], count: int, size: int) -> list[R]:
        """Call `function` on consecutive slices of at most `size` that cover `range(count)`."""
        parts = [slice(at, min(at + size, count)) for at in range(0, count, size)]
        return self.map(function, parts)


SERIAL = Work(threads=1)

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its threads add up in no fixed order.

    The limit belongs to the whole process, so callers that overlap share it: the first one in
    sets it, and the last one out restores what the first one found.
    """
    global _blas_users
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        # A later caller may have loaded another BLAS, such as scipy's, so each adds its own limit.
        _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        # OpenMP's limit is the calling thread's own, and is restored at once.
        with threadpool_limits(1, "openmp"):
            yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()
