"""The options in the signatures and docstrings of the public functions."""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from ..tasks.options import Options as Options

F = TypeVar("F", bound=Callable[..., Any])
#: The type and help text of each parameter that several public functions share.
HELP: dict[str, tuple[str, str]] = {
    **{item.name: (item.metadata["type"], item.metadata["help"]) for item in fields(Options)},
    "threads": ("int", "Threads to use; by default one for each core. They change no result."),
    "progress": ("callable", "A function that is called with a `Progress` as the work goes on."),
    "cancel": ("threading.Event", "An event that stops the work, by raising `Cancelled`."),
}


def takes_options(*, without: Sequence[str] = ()) -> Callable[[F], F]:
    """Make a function's signature and docstring list the options that its `**options` takes.

    Options, `threads`, `progress` and `cancel` that the docstring's Parameters section does not
    describe are added to it. `without` names options that the function does not take.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            inspect.Parameter(item.name, inspect.Parameter.KEYWORD_ONLY, default=item.default)
            for item in fields(Options)
            if item.name not in signature.parameters and item.name not in without
        ]
        shared = [p for p in own if p.kind is p.KEYWORD_ONLY and p.name in HELP]
        listed = [*(p for p in own if p not in shared), *added, *shared]
        function.__signature__ = signature.replace(parameters=listed)  # type: ignore[attr-defined]
        return documents_shared(function)

    return decorate


def documents_shared(function: F) -> F:
    """Add the help text of the shared parameters that a function's docstring leaves out."""
    if function.__doc__ is None:  # Python was started with -OO
        return function
    before, heading, rest = inspect.cleandoc(function.__doc__).partition("Parameters\n----------\n")
    own, gap, after = rest.partition("\n\n")
    entries, described = {}, set()
    for entry in re.split(r"\n(?! )", own):
        subjects = re.findall(r"\w+", re.split("[:\n]", entry)[0])
        entries[subjects[0]] = entry
        described.update(subjects)
    names = list(inspect.signature(function).parameters)
    for name in (HELP.keys() & names) - described:
        kind, text = HELP[name]
        entries[name] = f"{name} : {kind}\n{textwrap.indent(textwrap.fill(text, 84), '    ')}"
    listed = "\n".join(entries[name] for name in names if name in entries)
    function.__doc__ = before + heading + listed + gap + after
    return function
