"""The one action that the user waits for: its buttons, its progress and its last words."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ProgressBar, PushButton
from qtpy.QtWidgets import QWidget

from ...core.work import Progress
from .parts import row, sentence, tell
from .worker import Worker, explain


class Runner:
    """Runs actions one at a time. Its buttons are off, and Cancel is shown, while one runs."""

    def __init__(self, parent: QWidget) -> None:
        self.worker, self.status = Worker(parent), sentence()
        self.bar = ProgressBar(min=0, max=1000)
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop, and add nothing.")
        self.progress = row(self.bar, self.cancel_button)
        self._waiting: list[Any] = []
        self.cancel_button.changed.connect(self.cancel)
        self.worker.progressed.connect(self._progressed)
        self.worker.failed.connect(self.fail)
        self.worker.changed.connect(self._enable)
        self._enable()

    def button(self, text: str, tooltip: str, action: Callable[[], Any]) -> PushButton:
        """A button that calls `action`, and shows any error of it as one line."""
        button = PushButton(text=text, tooltip=tooltip)
        button.changed.connect(self.guarded(action))
        self.waits(button)
        return button

    def guarded(self, action: Callable[[], Any]) -> Callable[..., None]:
        """`action` as a slot that shows its error as one line."""

        def slot(*_: Any) -> None:
            try:
                action()
            except Exception as error:
                self.fail(explain(error))

        return slot

    def waits(self, *widgets: Any) -> None:
        """Turn these off while an action runs."""
        self._waiting += widgets

    def start(
        self, text: str, then: Callable[[Any], Any], action: Callable[..., Any], *arguments: Any
    ) -> None:
        """Say `text`, run `action(*arguments, work)`, and give its result to `then`."""
        self.say(text)
        self.bar.value = 0
        self.worker.start(then, action, *arguments)

    def say(self, *lines: str) -> None:
        """Show these lines in place of the last."""
        tell(self.status, *lines)

    def say_all(self, lines: list[str]) -> None:
        """Show the lines that an action returned."""
        self.say(*lines)

    def fail(self, message: str) -> None:
        """Show an error."""
        self.say(f"Error: {message}")

    def cancel(self) -> None:
        """Stop what is running."""
        self.worker.cancel()
        self.say("Cancelled.")

    def _progressed(self, progress: Progress) -> None:
        self.bar.value = min(max(round(1000 * progress.fraction), self.bar.value), 1000)
        self.say(f"{progress.stage}...")

    def _enable(self) -> None:
        self.progress.visible = self.worker.busy
        for widget in self._waiting:
            widget.enabled = not self.worker.busy
