"""Which files a command reads, and the name that each one's output takes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..api.formats import (
    check_sources,
    default_suffix,
    find_images,
    is_image,
    is_zarr,
    read_image,
    stem,
)
from .reporting import complain


def pair_up(paths: Sequence[Path], suffix: str | None, recursive: bool) -> list[tuple[Path, Path]]:
    """Each input with its output. What a folder holds beside images is named on standard error."""
    if len(paths) < 2:
        raise ValueError("There is no output. Give one or more inputs, then the output.")
    *given, out = paths
    if len(given) == 1 and not _is_folder(given[0]) and not _is_folder(out):
        if suffix is not None:
            raise ValueError(
                f"--suffix is for a folder of outputs, and {out} is none. Make it first."
            )
        return [(given[0], out)]
    if not _is_folder(out) and (is_image(out) or out.exists()):
        raise ValueError(
            f"There are several inputs, and {out} is one file. Give a folder for the outputs."
        )
    places = {}  # for each source, the folder of its output
    for path in given:
        found, skipped = find_images(path, recursive) if _is_folder(path) else ([path], [])
        for other, why in skipped:
            if not _is_output(other, path, out):
                complain(f"{other}: {why}", "skipped")
        for source in found:
            if not _is_output(source, path, out):
                places[source] = out if source == path else out / source.parent.relative_to(path)
    if not places:
        hint = "" if recursive else " To enter subfolders, add --recursive."
        raise ValueError(f"There is no image in {', '.join(map(str, given))}.{hint}")
    return list(_targets(places, suffix).items())


def protect_inputs(pairs: Sequence[tuple[Path, Path]], series: int | str | None) -> None:
    """Refuse a batch in which one input's output would replace a file that another reads."""
    if len(pairs) > 1 and (taken := [target for _, target in pairs if target.exists()]):
        files = [source for source, _ in pairs]
        for source, _ in pairs:
            with suppress(ValueError, OSError):  # told when its turn comes
                files += read_image(source, series, lazy=True).files
        check_sources(taken, files)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _is_output(path: Path, folder: Path, out: Path) -> bool:
    """Whether something found in a folder belongs to the outputs of an earlier run."""
    return out.resolve() != folder.resolve() and (
        path.resolve().is_relative_to(out.resolve())
        and out.resolve().is_relative_to(folder.resolve())
    )


def _targets(places: dict[Path, Path], suffix: str | None) -> dict[Path, Path]:
    def target(source: Path, name: str) -> Path:
        ending = default_suffix(source) if suffix is None else f".{suffix.lstrip('.')}"
        return places[source] / f"{name}{ending}"

    def key(path: Path) -> str:
        return str(path.resolve()).casefold()  # as on the usual disks of macOS and Windows

    targets = {source: target(source, stem(source)) for source in places}
    # Inputs that would share an output, such as a.jpg and a.tif, keep their old suffix in its name.
    counts = Counter(map(key, targets.values()))
    for source, path in targets.items():
        if counts[key(path)] > 1 and path.name != source.name:
            targets[source] = target(source, source.name)
    counts, sources = Counter(map(key, targets.values())), set(map(key, places))
    for path in targets.values():
        if counts[key(path)] > 1:
            raise ValueError(
                f"{counts[key(path)]} inputs would be written as {path}. "
                "Give each its own output folder."
            )
        if key(path) in sources:
            raise ValueError(
                f"{path} is both an input and an output. Choose another output folder."
            )
    return targets
