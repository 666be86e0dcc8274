"""The `sparse-sr` command. Commands import the numerics only when they run."""

import gc
import io
import logging
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from .. import __version__
from .demo import demo
from .info import info
from .learning import evaluate, train
from .reporting import USER_ERRORS, complain, notes_about
from .sharpen import sharpen
from .upscale import upscale

app = App(
    "sparse-sr",
    help="Enlarge scientific images with learned dictionaries.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
)
for command in (upscale, sharpen, train, evaluate, info, demo):
    app.command(command)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        with notes_about():
            return app(arguments, print_error=False, exit_on_error=False) or 0
    except (CycloptsError, *USER_ERRORS) as error:
        complain(error)
        return 1


def main() -> None:
    """The entry point.

    Being terminated, or losing the terminal, unwinds like Ctrl-C, which removes a partial output.
    """
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:  # not under nohup
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page cannot spell every name
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.root.addHandler(logging.NullHandler())  # tifffile logs oddities of ordinary files
    # ome-types builds a pint registry on import if it can, which is slow and which no command uses.
    sys.modules.setdefault("ome_types.units", None)  # type: ignore[arg-type]
    # Looking for garbage among the libraries' own objects, as they load and again on leaving,
    # would take a fifth of a small run.
    gc.set_threshold(100_000)
    status = run()
    gc.freeze()
    sys.exit(status)
