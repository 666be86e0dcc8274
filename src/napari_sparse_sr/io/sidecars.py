"""The small files that GDAL applies to the image beside them."""

import glob
from collections.abc import Sequence
from pathlib import Path

_AFTER_NAME = (".aux.xml", ".ovr", ".msk", ".aux", ".vat.dbf", ".vat.cpg")
_MODELS = (".rpb", ".rpc", "_rpc.txt", ".imd")  # which outrank what is inside the file
_AFTER_STEM = (*_MODELS, ".wld", ".tab", ".aux", ".rrd")
_WORLD = (".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".j2w", ".bpw", ".gfw")
_ALL = (*_AFTER_NAME, *_AFTER_STEM, *_WORLD, ".hdr", ".prj")


def is_sidecar(path: Path) -> bool:
    """Whether a file only describes another."""
    return path.name.lower().endswith(_ALL)


def has_header(path: Path) -> bool:
    """Whether this is raw data with a header beside it, as ENVI writes under any suffix."""
    headers = path.with_suffix(".hdr"), path.with_name(f"{path.name}.hdr")
    raw = path.suffix.lower() in ("", ".dat", ".raw", ".bin", ".envi", ".flt")
    return raw and path.is_file() and any(header.is_file() for header in headers)


def stale(target: Path, overwrite: bool, sources: Sequence[Path] = ()) -> list[Path]:
    """The sidecars that GDAL would apply to a new file at `target`, and that must therefore go.

    Those that only its stem ties to it may be another image's, and are then never removed.
    """
    stem, suffix = target.stem, target.suffix.lower()
    if suffix == ".zarr":
        return []
    own = [f"{suffix}{end}" for end in _AFTER_NAME]
    by_stem = (*_AFTER_STEM, f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w")
    near = {p: p.name[len(stem) :].lower() for p in target.parent.glob(f"{glob.escape(stem)}[._]*")}
    others = [p for p in near if p.stem == stem and p != target and not is_sidecar(p)]
    found = [path for path, end in near.items() if end in own]
    for path, end in near.items():
        if end in by_stem and overwrite and not _is_shared(end, others):
            found.append(path)
        elif end in _MODELS:
            raise FileExistsError(
                f"{path.name} would be taken to describe {target.name}. Choose another name."
            )
    if taken := set(found) & {source.resolve() for source in sources}:
        raise ValueError(
            f"{target.name} would replace the source's {min(taken).name}. Choose another name."
        )
    return found


def _is_shared(end: str, others: list[Path]) -> bool:
    """Whether a sidecar with this ending may belong to one of the images that share its stem."""
    if end in _AFTER_STEM:
        return bool(others)
    return any(other.suffix.lower()[1:2] == end[1] for other in others)
