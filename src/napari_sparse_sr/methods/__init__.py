"""The table of methods. An implementation is imported when it is first used."""

import importlib
from dataclasses import fields
from typing import Any, NamedTuple, cast

from .base import Implementation, Parameters
from .parameters import (
    AnrParameters,
    CascadeParameters,
    GcscParameters,
    OmpParameters,
    TreeParameters,
    VersionOneTreeParameters,
)


class Method(NamedTuple):
    """One line of the table."""

    module: str
    parameters: type[Parameters]
    dictionary: str  # methods of one dictionary can run each other's models
    title: str

    @property
    def implementation(self) -> Implementation:
        """The module that runs it."""
        return cast(Implementation, importlib.import_module(f".{self.module}", __name__))

    def configure(self, values: dict[str, Any]) -> Any:
        """Its parameters, from names and values."""
        known = [item.name for item in fields(self.parameters)]
        if unknown := sorted(set(values) - set(known)):
            raise ValueError(
                f"This method has no parameter {unknown[0]!r}. It has {', '.join(known)}."
            )
        return self.parameters(**values)


METHODS = {
    "anr-tree": Method("tree", TreeParameters, "anr-tree", "Fast (tree of anchors)"),
    "anr-cascade": Method("tree", CascadeParameters, "anr-cascade", "Best quality (cascade)"),
    "anr": Method("anr", AnrParameters, "anr", "Zhang and Xie: ANR"),
    "omp": Method("omp", OmpParameters, "anr", "Zhang and Xie: OMP"),
    "gcsc": Method("gcsc", GcscParameters, "gcsc", "Lu et al.: geometric coding"),
}
DEFAULT_METHOD = "anr-tree"
#: What runs the trees of version 1 files, under either name.
VERSION_ONE_TREE = Method("version_one", VersionOneTreeParameters, "", "")


def find_method(name: str) -> Method:
    """The method of this name."""
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"Unknown method {name!r}. Use one of {', '.join(METHODS)}.")
    return METHODS[name]
