"""Leica LIF, through liffile."""

from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import liffile
import numpy as np

from ..core.calibration import Axis, Calibration, Channel, Objective
from ..core.chunked import Reader
from ..core.image import Image
from ..core.units import ratio, unit_name
from .modality import CONFOCAL, INFRARED, named_reconstruction, with_multiphoton
from .reading import Unreadable, axis_names, choose, cut_short, on_demand, positive, stopped

_COLOURS = {
    **{"Red": "FF0000", "Green": "00FF00", "Blue": "0000FF", "Gray": "FFFFFF"},
    **{"Cyan": "00FFFF", "Magenta": "FF00FF", "Yellow": "FFFF00"},
}
_LABELS = {"λ": "lambda", "Λ": "excitation", "A": "angle", "N": "loop"}
#: Leica's number for each dimension that has a step, and the unit that it is given here.
_DIMENSIONS = {
    **{"X": (1, "micrometer"), "Y": (2, "micrometer"), "Z": (3, "micrometer")},
    **{"T": (4, "second"), "λ": (5, "nanometer"), "Λ": (9, "nanometer")},
}


def _open_reader(path: Path, number: int, tile: int, dims: list[str]) -> Reader:
    file = liffile.LifFile(path)
    image: Any = list(file.images)[number]
    frames = image.frames
    outer = [name for name in image.dims if name not in frames.frame_dims]

    def read(index: tuple[slice, ...]) -> np.ndarray:
        window = dict(zip(dims, index, strict=True), M=slice(tile, tile + 1))
        inner = tuple(window[name] for name in frames.frame_dims)
        counts = [window[name].stop - window[name].start for name in outer]
        planes = [
            image.frame(**{n: window[n].start + k for n, k in zip(outer, at, strict=True)})[inner]
            for at in np.ndindex(*counts)
        ]
        stored = [*outer, *frames.frame_dims]
        block = np.reshape(planes, (*counts, *planes[0].shape))
        order = [stored.index(name) for name in ["M"] * ("M" in stored) + dims]
        return block.transpose(order)[0] if "M" in stored else block.transpose(order)

    return read


def _axis(image: Any, code: str, name: str, tile: int) -> Axis:
    """An axis, which has a step only if the file gives its length and a unit."""
    label = _LABELS.get(code) if name == "Q" else code.lower() if name != code else None
    number, unit = _DIMENSIONS.get(code, (0, None))
    own = image.xml_element.find(f"Data/Image/*/*/DimensionDescription[@DimID='{number}']")
    factor = None if own is None else ratio(unit_name(own.get("Unit")), unit)
    size = image.sizes[code]
    if not factor or not (step := positive(abs(float(own.get("Length"))) / (size - 1), factor)):
        return Axis(name, label=label)
    start = float(own.get("Origin")) * factor if name == "Q" else step / 2 * (name in "YX")
    if name in "YX" and name == code and "M" in image.dims and image.tilescan is not None:
        start = _tile_centre(image.tilescan, tile)[name] - step * (size - 1) / 2
    return Axis(name, step, unit, start, label=label)


def _tile_centre(scan: Any, tile: int) -> dict[str, float]:
    """The stage's position in micrometres, along the image's own axes."""
    x, y = (1e6 * float(scan.tiles[key][tile]) for key in ("pos_x", "pos_y"))
    x, y = (y, x) if scan.swap_xy else (x, y)
    return {"X": -x if scan.flip_x else x, "Y": -y if scan.flip_y else y}


def _settings(element: Any) -> Any:
    for name in ("ATLConfocalSettingDefinition", "ATLCameraSettingDefinition"):
        if (found := element.find(f".//{name}")) is not None:
            return found
    return ElementTree.Element("none")


def _detected(element: Any) -> list[tuple[Any, Any]]:
    """Each channel's band of light, with the settings of the pass that recorded it."""
    passes = element.findall(".//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
    found = []
    for one in passes or [_settings(element)]:
        for detector in one.iterfind("DetectorList/Detector[@IsActive='1']"):
            band = f".//MultiBand[@Channel='{detector.get('Channel')}']"
            own = one.find(band)
            found.append((_settings(element).find(band) if own is None else own, one))
    return found


def _excitation(lines: list[float], edge: float) -> float | None:
    """A band's laser: the nearest active line below its edge, or a lone infrared one."""
    infrared = min(lines) if min(lines, default=0) >= INFRARED else None
    return max((line for line in lines if line <= edge), default=infrared)


def _channels(element: Any, count: int, name: str) -> tuple[Channel, ...]:
    """The channels in the order of their pixels, which need not be that of the XML."""
    described = element.findall("ImageDescription/Channels/ChannelDescription")
    shown, detected = element.findall(".//ChannelScalingInfo"), _detected(element)
    settings, channels = _settings(element), []
    confocal = settings.tag == "ATLConfocalSettingDefinition"
    mode = "STED" if settings.get("IsSTEDActive") == "1" else CONFOCAL
    stored = sorted(enumerate(described), key=lambda pair: int(pair[1].get("BytesInc")))
    for at, own in stored if len(described) == count else []:
        band, used = detected[at] if len(detected) == count else (None, settings)
        fields = {} if band is None else band.attrib
        edges = [positive(fields.get(f"{side}World")) or 0 for side in ("Left", "Right")]
        lines = [
            wavelength
            for line in used.iterfind(".//LaserLineSetting")
            if positive(line.get("IntensityDev"))
            and (wavelength := positive(line.get("LaserLine")))
        ]
        top, looks = positive(own.get("Max")) or 0, shown[at].attrib if at < len(shown) else {}
        low, high = (positive(looks.get(f"{end}Value"), top) for end in ("Black", "White"))
        channels.append(
            Channel(
                fields.get("DyeName", "").removeprefix("Leica/") or None,
                _COLOURS.get(own.get("LUTName")),
                limits=(low or 0.0, high) if high else None,
                emission=positive(sum(edges) / 2),
                excitation=_excitation(lines, edges[0]),
                pinhole=positive(used.get("Pinhole"), 1e6),
                pinhole_airy=positive(used.get("PinholeAiry")),
                modality=mode if confocal else "WideField" if settings.attrib else None,
                reconstruction=named_reconstruction(name),
            )
        )
    return tuple(map(with_multiphoton, channels))


def _check_pixels(path: Path, image: Any) -> None:
    """Refuse a series whose pixels are not all in the file."""
    if isinstance(image, liffile.LifFlimImage):
        raise Unreadable(
            f"{path.name} holds {image.path} as raw FLIM photons, which only LAS X decodes. "
            "Choose a series that was made from them, such as its intensity."
        )
    block = image.memory_block
    if block.offset + block.size > path.stat().st_size:
        raise cut_short(path)
    if block.size < image.nbytes:
        planes = len(image.frames)
        raise stopped(path, planes * block.size // image.nbytes, planes, "LAS X")


def read(path: Path, series: int | str | None) -> Image:
    """Read one image, or one tile of a mosaic. The rows of an xz section are its Y."""
    with liffile.LifFile(path) as file:
        images = list(file.images)
        tiles = [(at, m) for at, one in enumerate(images) for m in range(one.sizes.get("M", 1))]
        names = [images[at].path + f" tile {m}" * ("M" in images[at].sizes) for at, m in tiles]
        number, tile = tiles[choose(path, names, series)]
        image: Any = images[number]
        _check_pixels(path, image)
        codes = {code: code for code in image.dims if code != "M"}
        if "Y" not in codes:
            codes[[code for code in codes if code not in "CSX"][-1]] = "Y"
        dims = sorted(codes, key=lambda code: "YXS".find(codes[code]))
        named = zip(dims, axis_names([codes[code] for code in dims]), strict=True)
        element, shape = image.xml_element.find("Data/Image"), [image.sizes[code] for code in dims]
        settings = _settings(element).attrib
        numbers = ("NumericalAperture", "RefractionIndex", "Magnification")
        na, index, magnification = (positive(settings.get(key)) for key in numbers)
        name = " ".join(settings.get("ObjectiveName", "").split()) or None
        depths = [int(one.get("Resolution")) for one in element.iter("ChannelDescription")]
        calibration = Calibration(
            tuple(_axis(image, code, name, tile) for code, name in named),
            "ome-tiff",
            _channels(element, image.sizes.get("C", 1), image.name),
            bits=max(depths, default=None),
            objective=Objective(na, index, magnification, name),
            metadata={"lif": ElementTree.tostring(image.xml_element, "unicode")},
        )
        chunks = [image.sizes[code] if code in image.frames.frame_dims else 1 for code in dims]
        opener = partial(_open_reader, path, number, tile, dims)
        return Image(on_demand(path, opener, shape, image.dtype, chunks), calibration)
