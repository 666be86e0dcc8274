"""The options of a run as command-line arguments, built from their one declaration."""

from collections.abc import Sequence
from dataclasses import field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, Token

from ..api.options import Options

_MAIN = Group("What to do", sort_key=1)
_INPUT = Group("Which pixels, and what they mean", sort_key=2)
FILES = Group("Files and speed", sort_key=3)

_OF_THE_INPUT = {"axes", "rgb", "channel_axis", "bands", "region", "nodata", "bit_depth", "classes"}
#: What the command line says in place of Python's way to write a value.
_HELP = {
    "optics": "Give 'file' to undo the blur that the file's objective, wavelengths and pixel size "
    "imply, channel by channel; or give the path of a measured point-spread function.",
    "guide": "A file of sharper bands of the same field; repeat it for several. The result lies on "
    "their grid.",
    "across": "The one or two axes, by number or by name, whose neighbouring planes help to remove "
    "noise. By default those are z and time, where they are named. With 'none', each plane is kept "
    "to itself.",
    "nodata": "A value that marks missing pixels, as NaN, infinities, a mask and the file's own "
    "fill value always do. Where none is declared, regions of padding are found and left alone, "
    "unless this is 'off'.",
}
_SIGNED = {"nodata", "across"}
_EXAMPLES = {"scale": "2.5 or 4,1,1", "bands": "0,2 or B04,B08", "region": "20:40,30:50"}


def _whole(_: type, tokens: Sequence[Token]) -> int:
    try:
        return int(tokens[0].value)
    except ValueError:
        raise ValueError("Give a whole number.") from None


Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Paths = Annotated[list[Path] | None, Parameter(negative="")]
#: cyclopts would round 2.5 to make an `int`.
Whole = Annotated[int, Parameter(converter=_whole)]
WholeOrNone = Annotated[int | None, Parameter(converter=_whole)]


def _argument(item: Any) -> tuple[str, Any, Any]:
    """An option as a field for cyclopts: a flag, files, or text that `parse` reads."""
    text = _HELP.get(item.name, item.metadata["help"])
    if item.name in _EXAMPLES:
        text += f" For example, {_EXAMPLES[item.name]}."
    group = _INPUT if item.name in _OF_THE_INPUT else FILES if item.name == "tile" else _MAIN
    shown = Parameter(help=text, group=group, show_default=False)
    kind: Any = Annotated[str | None, shown, Parameter(allow_leading_hyphen=item.name in _SIGNED)]
    if item.name == "guide":
        kind = Annotated[Paths, shown]
    elif item.default is False:
        kind = Annotated[bool | None, shown, Parameter(negative="")]
    elif item.metadata["type"].startswith("bool"):
        kind = Annotated[bool | None, shown]
    return item.name, kind, field(default=None)


def _blur(name: str, text: str) -> tuple[str, Any, Any]:
    return name, Annotated[str | None, Parameter(help=text, group=_MAIN)], field(default=None)


RunArguments: Any = Parameter(name="*")(
    make_dataclass(
        "RunArguments",
        [
            *map(_argument, fields(Options)),
            _blur(
                "psf_sigma",
                "Undo a Gaussian blur of this standard deviation, in input pixels: one, or one for "
                "each channel with commas between.",
            ),
            _blur("axial_sigma", "The same along z, in slices."),
        ],
        namespace={"__module__": __name__},
        kw_only=True,
    )
)


def parse(text: str) -> Any:
    """A number or a word, or a tuple of them where there are commas."""

    def one(part: str) -> int | float | str:
        for kind in (int, float):
            try:
                return kind(part)
            except ValueError:
                continue
        return part.strip()

    parts = tuple(map(one, text.split(",")))
    return parts if len(parts) > 1 else parts[0]


def parse_nodata(text: str) -> Any:
    """A number, or False for a word that turns the search for padding off."""
    return False if text.lower() in ("off", "false") else parse(text)


def series_of(text: str | None) -> int | str | None:
    """A series' number, or else its name."""
    return int(text) if text is not None and text.isdecimal() else text


def parse_region(text: str) -> tuple[slice, ...]:
    """Slices from text such as 20:40,30:50."""
    try:
        bounds = [
            [int(end) if end.strip() else None for end in part.split(":")]
            for part in text.split(",")
        ]
        return tuple(slice(start, stop) for start, stop in bounds)
    except ValueError:
        raise ValueError(
            f"--region is {text!r}. Give rows and columns, such as 20:40,30:50."
        ) from None


def _optics(blurs: dict[str, Any]) -> Any:
    """The optics of --psf-sigma and --axial-sigma: one, or one for each channel."""
    from ..api.choices import Optics

    columns = {name: one if isinstance(one, tuple) else (one,) for name, one in blurs.items()}
    count = max(map(len, columns.values()))
    for name, column in columns.items():
        if any(isinstance(one, str) for one in column) or len(column) not in (1, count):
            raise ValueError(
                f"--{name.replace('_', '-')} is {blurs[name]!r}. "
                "Give one number, or one for each channel."
            )
    each = [{name: one[at % len(one)] for name, one in columns.items()} for at in range(count)]
    return Optics(**each[0]) if count == 1 else tuple(Optics(**one) for one in each)


def run_options(arguments: Any) -> dict[str, Any]:
    """The keywords for `upscale_file`, checked, with any model loaded once for a whole batch."""
    readers: dict[str, Any] = {"region": parse_region, "model": Path, "dtype": str}
    readers["optics"] = lambda text: text if text == "file" else Path(text)
    readers["nodata"] = parse_nodata
    readers["across"] = lambda text: () if text.lower() in ("", "none", "off") else parse(text)
    options = {
        name: readers.get(name, parse)(value) if isinstance(value, str) else value
        for name, value in vars(arguments or RunArguments()).items()
        if value is not None
    }
    blurs = {name: options.pop(name) for name in ("psf_sigma", "axial_sigma") if name in options}
    if blurs and "optics" in options:
        raise ValueError("Both --optics and a sigma are given. Give one of them.")
    if blurs:
        options["optics"] = _optics(blurs)
    if not {"scale", "pixel_size", "isotropic", "model", "guide"} & options.keys():
        raise ValueError("There is no scale. Give --scale, --pixel-size, --isotropic or --model.")
    checked = Options(**options)
    if checked.model is not None:
        from ..api.checks import check_model

        options["model"] = check_model(None, checked.method, checked.model)
    return options
