"""Writing so that a failure, a cancel or a kill leaves the old file and no partial one."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def check_target(path: Path, overwrite: bool, size: int = 0) -> None:
    """Refuse a place that is taken, missing or too small for `size` bytes."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist. Create it first.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or use the overwrite option.")
    if (
        path.is_dir()
        and any(path.iterdir())
        and not any((path / n).exists() for n in ("zarr.json", ".zgroup"))
    ):
        raise FileExistsError(f"{path} is a folder of other files. Choose another name.")
    if size > (free := shutil.disk_usage(path.parent).free):
        raise OSError(
            f"{path.name} needs up to {size / 1e9:.1f} GB, and the disk has "
            f"{free / 1e9:.1f} GB free. "
            "Free some space, or choose a region."
        )


@contextmanager
def replacing(
    path: Path, overwrite: bool, size: int = 0, stale: Sequence[Path] = ()
) -> Iterator[Path]:
    """Give a path to write, in a hidden folder beside `path`, and move it there on success.

    Sidecars written beside the draft move with it, and the `stale` ones are removed.
    """
    path = path.resolve()
    check_target(path, overwrite, size)
    with tempfile.TemporaryDirectory(
        ".partial", ".sparse-sr-", path.parent, ignore_cleanup_errors=True
    ) as folder:
        draft = Path(folder, path.name)
        yield draft
        check_target(path, overwrite)
        new = [*(one for one in Path(folder).iterdir() if one != draft), draft]
        for one in filter(Path.is_file, new):
            with one.open("rb+") as file:
                os.fsync(file.fileno())
        # No portable call replaces a folder, so an old one steps aside, as old sidecars do.
        in_the_way = path.exists() and (path.is_dir() or draft.is_dir())
        old = [one for one in stale if one.exists()] + [path] * in_the_way
        moves = [(one, Path(folder, f"old-{one.name}")) for one in old]
        _move_all(moves + [(one, path.with_name(one.name)) for one in new])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or undo those that were made."""
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        if len(done) < len(moves):
            for source, target in reversed(done):
                target.replace(source)
        raise
