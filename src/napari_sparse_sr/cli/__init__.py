"""The `sparse-sr` command. Commands import the numerics only when they run."""

import signal
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App

from .. import __version__
from .demo import demo
from .info import info
from .learning import evaluate, train
from .reporting import USER_ERRORS, complain
from .upscale import upscale

app = App(
    "sparse-sr",
    help="Enlarge scientific images with learned dictionaries.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
)
for command in (upscale, train, evaluate, info, demo):
    app.command(command)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(message, "note")
            return app(arguments) or 0
    except USER_ERRORS as error:
        complain(error)
        return 1


def main() -> None:
    """The entry point. Being terminated unwinds like Ctrl-C, which removes a partial output."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(run())
