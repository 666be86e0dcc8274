"""The models that the user has trained or loaded."""

import itertools
import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from ...core.atomic import replacing

_REMEMBERED = 8


class Library:
    """The paths of recent models, latest first. Trained ones are kept in `folder`."""

    def __init__(self) -> None:
        self.folder = platformdirs.user_data_path("napari-sparse-sr", appauthor=False)
        self.recent: list[str] = []
        with suppress(OSError, ValueError, TypeError):
            paths = json.loads((self.folder / "recent.json").read_text("utf-8"))
            self.recent = [path for path in paths if Path(path).is_file()]

    def add(self, path: str) -> None:
        """Put a model first among the recent ones, which are saved if there is a home folder."""
        self.recent = list(dict.fromkeys([path, *self.recent]))[:_REMEMBERED]
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / "recent.json", overwrite=True) as draft:
                draft.write_text(json.dumps(self.recent), "utf-8")

    def keep(self, model: Any, name: str) -> str:
        """Save a model under a name, numbered if it is taken, and return its path."""
        name = re.sub(r"[^\w ,.()+-]+", "_", name)[:60].strip(" .") or "model"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            return _save(model, self.folder, name)
        except OSError:  # with no home folder, the model still serves this session
            return _save(model, Path(tempfile.mkdtemp(prefix="sparse-sr-")), name)


def _save(model: Any, folder: Path, name: str) -> str:
    names = (f"{name}{f' ({n})' if n > 1 else ''}.srdict" for n in itertools.count(1))
    path = next(path for path in map(folder.joinpath, names) if not path.exists())
    model.save(path)
    return str(path)


def in_words(report: Any) -> str:
    """A model's score, for someone who has never met a decibel."""
    if not report.beats_bicubic:
        return f"it does no better than bicubic interpolation ({report.gain:+.2f} dB)."
    share = 1 - 10 ** (-report.gain / 20)
    return f"its error is {share:.0%} smaller than bicubic interpolation's ({report.gain:+.2f} dB)."
