"""The method and the model, which stay in view whatever the task."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...api.choices import DEFAULT_METHOD, METHODS
from ..metadata import MODEL_KEY
from . import dialogs
from .library import Library, in_words
from .parts import Chooser, form, sentence, set_silently, tell
from .runner import Runner
from .worker import actions


class ModelForm:
    """Chooses, loads and saves models. `changed` hears of the model, or of `None`."""

    def __init__(
        self,
        viewer: Any,
        runner: Runner,
        scale: Callable[[], int],
        changed: Callable[[Any], None],
    ) -> None:
        self._viewer, self._runner, self._scale, self._changed = viewer, runner, scale, changed
        self.library = Library()
        self.path: str | None = None
        self.model: Any = None
        self.method = Chooser(
            "Method",
            "The first two are the fastest and the most accurate. The others are the papers'.",
            {method.title: name for name, method in METHODS.items()},
        )
        self.chooser = Chooser("Model", "Automatic, or a model that you trained or loaded.")
        self.fields, self.score = form(self.method, self.chooser), sentence()
        self.load_button = runner.button("Load...", "Use a .srdict model file.", self._ask_to_load)
        self.save_button = runner.button("Save...", "Save the model as a file.", self._ask_to_save)
        runner.waits(self.chooser.box)
        self.chooser.changed.connect(self._picked)
        self.method.changed.connect(self._method_picked)
        self.follow([])

    def follow(self, inserted: list[Any]) -> None:
        """List the models. One that was just opened as a layer becomes the chosen one."""
        opened = [one.metadata["path"] for one in self._viewer.layers if MODEL_KEY in one.metadata]
        paths = list(dict.fromkeys([*self.library.recent, *opened]))
        stems = ["Automatic", *(Path(path).stem for path in paths)]
        names = [s if stems.count(s) == 1 else p for s, p in zip(stems[1:], paths, strict=True)]
        self.chooser.offer({stems[0]: None} | dict(zip(names, paths, strict=True)), self.path)
        for layer in inserted:
            if MODEL_KEY in layer.metadata:
                self.use(layer.metadata["path"], layer.metadata[MODEL_KEY])

    def options(self) -> dict[str, Any]:
        """The method and the model, where they are not the default."""
        method = self.method.value
        options = {} if method == DEFAULT_METHOD else {"method": method}
        return options if self.path is None else options | {"model": self.path}

    def use(self, path: str | None, model: Any) -> None:
        """Choose a model, or with `None` the automatic one. Its score goes where it goes."""
        self.path, self.model = path, model
        if path is not None:
            self.library.add(path)
            set_silently(self.method, model.method)
        self.follow([])
        report = model and model.report
        tell(self.score, report and f"On regions left out of its training, {in_words(report)}")
        self._changed(model)

    def _picked(self) -> None:
        path = self.chooser.value
        self.follow([])  # the list shows a model only once it has loaded
        if path is None:
            self.use(None, None)
        else:
            self.load(path)

    def _method_picked(self) -> None:
        dictionary = METHODS[self.method.value].dictionary
        if self.model is not None and METHODS[self.model.method].dictionary != dictionary:
            self.drop()

    def drop(self) -> None:
        """Go back to the automatic model, and say so."""
        self.use(None, None)
        self._runner.say("Your model is for another task, scale or method, so it is not used.")

    def _loaded(self, found: tuple[str, Any]) -> None:
        self.use(*found)
        self._runner.say(f"Using {Path(found[0]).stem}.")

    def load(self, path: str) -> None:
        """Choose a model file."""
        self._runner.start("Loading...", self._loaded, actions.load_model, path)

    def _ask_to_load(self) -> None:
        if path := dialogs.model_to_load(self.fields.native):
            self.load(path)

    def _ask_to_save(self) -> None:
        name = Path(self.path).stem if self.path else f"{self.method.value}-x{self._scale()}"
        if path := dialogs.model_to_save(self.fields.native, name):
            scale = None if self.path else self._scale()
            chosen = {"scale": scale, "method": self.method.value, "model": self.path}
            self._runner.start("Saving...", self._loaded, actions.save_model, chosen, path)
