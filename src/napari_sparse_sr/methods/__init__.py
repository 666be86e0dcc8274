"""The table of methods."""

from typing import Any, NamedTuple

from .parameters import (
    AnrParameters,
    CascadeParameters,
    GcscParameters,
    OmpParameters,
    TreeParameters,
)


class Method(NamedTuple):
    """One line of the table."""

    parameters: type[Any]  # a subclass of `base.Parameters`
    dictionary: str  # methods of one dictionary can run each other's models
    title: str


METHODS = {
    "anr-tree": Method(TreeParameters, "anr-tree", "Fast (tree of anchors)"),
    "anr-cascade": Method(CascadeParameters, "anr-cascade", "Best quality (cascade)"),
    "anr": Method(AnrParameters, "anr", "Zhang and Xie: ANR"),
    "omp": Method(OmpParameters, "anr", "Zhang and Xie: OMP"),
    "gcsc": Method(GcscParameters, "gcsc", "Lu et al.: geometric coding"),
}
DEFAULT_METHOD = "anr-tree"


def find_method(name: str) -> Method:
    """The method of this name."""
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"Unknown method {name!r}. Use one of {', '.join(METHODS)}.")
    return METHODS[name]
