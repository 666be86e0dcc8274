"""The band files of a Sentinel-2 product, and what its metadata says of their values."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from .reading import naming

#: In the order of their wavelengths, which is also how the metadata numbers them.
BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
_BAND = re.compile(r"(?:^|[_.\- ])B(8A|[01]?\d)(?:_(\d\d)m)?$", re.IGNORECASE)
_SUFFIXES = (".jp2", ".tif", ".tiff")


def band_of(name: str) -> str | None:
    """The band that a name ends in, as it is written there: B8A for T33UUB_B8A_20m."""
    found = _BAND.search(name)
    return found and f"B{found[1].upper()}"


def band_order(names: Sequence[str | None]) -> list[int]:
    """The order of bands by their numbers, with B8A after B08; as given, unless each has one."""
    bands = [band_of(name or "") for name in names]
    if None in bands:
        return list(range(len(names)))
    numbers = [8.5 if band == "B8A" else int(str(band)[1:]) for band in bands]
    return sorted(range(len(names)), key=numbers.__getitem__)


def find_bands(folder: Path) -> list[Path]:
    """Each band's file in a product or a plain folder, at the finest resolution that it has.

    Level 2A repeats bands at coarser resolutions, and both levels keep masks named for bands.
    """
    finest: dict[str, tuple[int, Path]] = {}
    for path in sorted(folder.rglob("*")):
        found = _BAND.search(path.stem)
        other = "QI_DATA" in path.relative_to(folder).parts or path.name.startswith((".", "MSK_"))
        if other or not found or path.suffix.lower() not in _SUFFIXES:
            continue
        band, metres = found[1].upper().zfill(2), int(found[2] or 0)
        if band in finest and finest[band][0] == metres:
            raise ValueError(
                f"{folder.name} holds band B{band} twice, in {finest[band][1].name} and "
                f"{path.name}. Give the folder of one granule, or list the files."
            )
        finest[band] = min(finest.get(band, (metres, path)), (metres, path))
    if not finest:
        raise ValueError(
            f"{folder} holds no files named for bands, such as T33UUB_B04.jp2. "
            "Give a product's unzipped folder, or list the files."
        )
    return [path for _, path in finest.values()]


def is_product_file(path: Path) -> bool:
    """Whether this is a band as products hold it, in which 0 marks missing pixels untagged."""
    return path.suffix.lower() == ".jp2" and band_of(path.stem) in BANDS


def to_reflectance(path: Path) -> dict[str, float]:
    """The scale and offset of a product's band file, if the product's metadata lies above it."""
    above = (
        file for folder in path.absolute().parents[:5] for file in folder.glob("MTD_MSIL*.xml")
    )
    if not is_product_file(path) or (metadata := next(above, None)) is None:
        return {}
    with naming(metadata):
        root, number = ElementTree.parse(metadata), BANDS.index(str(band_of(path.stem)))

        def value(*tags: str) -> float:
            return float(next(filter(None, (root.findtext(f".//{tag}") for tag in tags)), 0))

        counts = value("QUANTIFICATION_VALUE", "BOA_QUANTIFICATION_VALUE")
        offset = value(*(f"{kind}_ADD_OFFSET[@band_id='{number}']" for kind in ("RADIO", "BOA")))
    return {"scale": 1 / counts, "offset": offset / counts} if counts else {}
