"""Reading OME-XML, through ome-types."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import ome_types
import tifffile
from ome_types import model
from pydantic import ValidationError
from xsdata.formats.dataclass.parsers.config import ParserConfig

from ..core.calibration import Axis, Calibration, Channel, Objective
from ..core.units import ratio
from . import notes
from .modality import named_reconstruction, with_multiphoton
from .reading import Unreadable, hex_colour, quietly

NAMESPACE = "napari-sparse-sr"
MODULO = "openmicroscopy.org/omero/dimension/modulo"
#: For each axis, the fields of Pixels and of Plane that hold its step and a plane's place.
FIELDS = {
    "X": ("physical_size_x", "position_x"),
    "Y": ("physical_size_y", "position_y"),
    "Z": ("physical_size_z", "position_z"),
    "T": ("time_increment", "delta_t"),
}


def _lenient(kind: Any, fields: dict[str, Any]) -> Any:
    """An element without the values that break the schema, as instruments' files often do."""
    for name, value in fields.items():
        if isinstance(value, list):
            fields[name] = [one for one in value if one is not None]
        elif name.startswith("physical_size") and isinstance(value, float):
            fields[name] = abs(value)
    try:
        return kind(**fields)
    except ValidationError as error:
        wrong = {place for one in error.errors() for place in one["loc"][:1]} & fields.keys()
        rest = {name: value for name, value in fields.items() if name not in wrong}
        return _lenient(kind, rest) if wrong else None


def parse(xml: str) -> model.OME:
    """Parse OME-XML of any version."""
    config = ParserConfig(class_factory=_lenient, fail_on_unknown_properties=False)
    with quietly():
        return ome_types.from_xml(xml.encode(), parser_kwargs={"config": config})


def unit_of(element: Any, field: str) -> str | None:
    """The name of a field's unit; `None` where it is no measure."""
    name = getattr(element, f"{field}_unit").name.lower()
    return None if name in ("pixel", "referenceframe") else name


def value_in(element: Any, field: str, unit: str | None) -> float | None:
    """A field's value in a unit, if it has one that converts. One that names none is in `unit`."""
    if (value := getattr(element, field)) is None:
        return None
    if field.startswith("position") and f"{field}_unit" not in element.model_fields_set:
        return float(value)
    factor = ratio(unit_of(element, field), unit)
    return None if factor is None else float(value * factor)


def find_set(path: Path) -> tuple[Path, str, Path]:
    """Find a companion's or a part's set of files: a TIFF to open, the XML and the XML's file."""

    def text(file: Path) -> str:
        if not file.is_file():
            raise Unreadable(
                f"{path.name} is part of a set whose {file.name} is missing. "
                "Put all its files in one folder."
            )
        if file.suffix.lower() in (".ome", ".xml"):
            return file.read_text("utf-8-sig")
        return str(tifffile.tiffcomment(file))

    holder, xml = path, text(path)
    if (part := parse(xml).binary_only) is not None:
        holder = path.parent / part.metadata_file
        xml = text(holder)
    if holder.suffix.lower() not in (".ome", ".xml"):
        return holder, xml, holder
    blocks = (block for image in parse(xml).images for block in image.pixels.tiff_data_blocks)
    names = [block.uuid.file_name for block in blocks if block.uuid and block.uuid.file_name]
    root = path if holder != path else next((path.parent / name for name in names), None)
    if root is None or not root.is_file():
        raise Unreadable(f"{path.name} describes TIFF files that are missing. Put them beside it.")
    return root, xml, holder


def _has_pixels(image: model.Image, ome: model.OME, file: Any) -> bool:
    return any(
        block.uuid is None
        or block.uuid.value == ome.uuid
        or Path(file.filehandle.dirname, block.uuid.file_name or "").is_file()
        for block in image.pixels.tiff_data_blocks
    )


def from_tiff(file: Any, series: int, plain: Calibration) -> tuple[Calibration, Any]:
    """The calibration of one of tifffile's series, and the notes that this package left with it."""
    ome, wanted = parse(file.ome_metadata), file.series[series]

    def key(one: Any) -> tuple[int, int]:
        return one.keyframe.imagelength, one.keyframe.imagewidth

    # tifffile leaves out the images that it finds no pixels for, so its numbers are not the XML's.
    alike = [
        at
        for at, image in enumerate(ome.images)
        if (image.pixels.size_y, image.pixels.size_x) == key(wanted)
        and _has_pixels(image, ome, file)
    ]
    rank = [key(one) for one in file.series[:series]].count(key(wanted))
    found_alike = [key(one) for one in file.series].count(key(wanted))
    if len(alike) < found_alike or (len(alike) > found_alike and wanted.kind == "ome"):
        raise Unreadable(
            f"{file.filename} has OME metadata that does not describe its pixels. "
            "Save it again from another program."
        )
    found = _calibration(ome, alike[rank], plain, wanted.shape)
    metadata = found.metadata | {"ome": {"xml": file.ome_metadata, "image": alike[rank]}}
    noted = [a for a in ome.structured_annotations or () if a.namespace == NAMESPACE]
    description = ome.images[alike[rank]].description
    if not noted and not notes.is_record(description):
        description = None
    return replace(found, metadata=metadata), noted[0].value if noted else description


def read_axis(pixels: model.Pixels, name: str) -> Axis:
    """X, Y, Z or T, with the planes' own places where they have any."""
    size, place = FIELDS[name]
    step = abs(getattr(pixels, size) or 0)
    planes = sorted(pixels.planes, key=lambda plane: (plane.the_t, plane.the_z, plane.the_c))
    first = next((plane for plane in planes if getattr(plane, place) is not None), None)
    unit = unit_of(pixels, size) if step else None
    if name in "YX":  # a plane's position is its corner's
        edge = value_in(first, place, unit) if first and step else None
        return Axis(name, step or 1.0, unit, (edge or 0) + (step or 1.0) / 2)
    along = f"the_{name.lower()}"
    own = unit if step or first is None else unit_of(first, place)
    firsts = {getattr(plane, along): plane for plane in reversed(planes)}
    places = [value_in(firsts[at], place, own) for at in sorted(firsts)]
    known = tuple(place for place in places if place is not None)
    start = known[0] if known and step and name == "Z" else 0.0
    if len(known) != getattr(pixels, f"size_{name.lower()}") or len(set(known)) < 2:
        return Axis(name, step or 1.0, unit, start)
    step = step or float(np.ptp(known)) / (len(known) - 1)
    return Axis(name, step, own, known[0] if name == "Z" else 0.0, known)


def _modulo_axis(ome: model.OME, axis: Axis, size: int) -> Axis:
    """A further axis, which OME folds into one of its own."""
    for annotation in ome.structured_annotations or ():
        if annotation.namespace != MODULO:
            continue
        for along in (one for outer in annotation.value.any_elements for one in outer.children):
            fields = along.attributes
            if fields.get("Type", "other") != (axis.label or "other"):
                continue
            start, step = float(fields.get("Start", 0)), float(fields.get("Step", 1))
            texts = [label.text or "" for label in along.children]
            if len(texts) == size > 1 and all(map(_is_number, texts)):
                start, step = float(texts[0]), (float(texts[-1]) - float(texts[0])) / (size - 1)
            label = fields.get("TypeDescription", axis.label)
            return Axis("Q", step or 1.0, fields.get("Unit"), start, label=label)
    return axis


def _is_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False


def _channel(channel: model.Channel, number: int, image: model.Image) -> Channel:
    coloured = "color" in channel.model_fields_set and channel.color is not None
    source = channel.light_source_settings
    stated = Channel(
        channel.name,
        hex_colour(channel.color.as_rgb_tuple()) if coloured else None,
        emission=value_in(channel, "emission_wavelength", "nanometer"),
        excitation=value_in(channel, "excitation_wavelength", "nanometer"),
        pinhole=value_in(channel, "pinhole_size", "micrometer") or None,
        modality=channel.acquisition_mode and channel.acquisition_mode.value,
        number=number,
        reconstruction=named_reconstruction(image.name),
    )
    laser = value_in(source, "wavelength", "nanometer") if source else None
    nonlinear = channel.illumination_type == model.Channel_IlluminationType.NON_LINEAR
    return with_multiphoton(stated, laser, nonlinear)


_MEDIA = {"Oil": 1.518, "Water": 1.333, "WaterDipping": 1.333, "Air": 1.0, "Glycerol": 1.456}


def _objective(ome: model.OME, image: model.Image) -> Objective:
    settings = image.objective_settings
    lenses = [lens for instrument in ome.instruments for lens in instrument.objectives]
    lenses = [lens for lens in lenses if settings is None or lens.id == settings.id]
    index = settings.refractive_index if settings else None
    if len(lenses) != 1:
        return Objective(refractive_index=index)
    lens = lenses[0]
    medium = (settings and settings.medium) or lens.immersion
    index = index or (_MEDIA.get(medium.value) if medium else None)
    return Objective(lens.lens_na or None, index, lens.nominal_magnification, lens.model)


def _calibration(
    ome: model.OME, number: int, plain: Calibration, shape: tuple[int, ...]
) -> Calibration:
    """A calibration with named axes, filled in from one of the XML's images."""
    image = ome.images[number]
    pixels, axes = image.pixels, []
    for axis, size in zip(plain.axes, shape, strict=True):
        if axis.name in FIELDS:
            axis = read_axis(pixels, axis.name)
            axis = axis if len(axis.positions) == size else axis._replace(positions=())
        axes.append(_modulo_axis(ome, axis, size) if axis.name == "Q" else axis)
    count = dict(zip(plain.names, shape, strict=True)).get("C", 1)
    channels = pixels.channels if len(pixels.channels) == count else []
    return replace(
        plain,
        axes=tuple(axes),
        flavour="ome-tiff",
        channels=tuple(_channel(one, at, image) for at, one in enumerate(channels)),
        bits=pixels.significant_bits,
        objective=_objective(ome, image),
    )
