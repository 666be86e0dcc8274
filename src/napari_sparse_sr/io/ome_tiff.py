"""Writing OME-TIFF: the source's OME-XML, with only what enlarging changes set anew."""

import math
import re
import uuid
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from ome_types import model

from .. import __version__
from ..core.calibration import Axis, Channel
from ..core.image import Image
from ..core.units import ratio
from ..core.work import Work
from . import notes, writing
from .ome import FIELDS, MODULO, NAMESPACE, parse, read_axis, unit_of, value_in
from .tiff_writing import TILE, write_pages

_TYPES = {"float32": "float", "float64": "double"}
_MODULO_TYPES = ("angle", "phase", "tile", "lifetime", "lambda")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

#: For each of OME's Z, T and C in the file's order, the image's axes that are folded into it.
Folds = dict[str, list[int]]


def _folds(image: Image) -> Folds:
    """An unnamed stack is taken for a free axis. Any other is folded into T or Z, as a modulo."""
    axes = image.calibration.axes
    folds: Folds = {axis.name: [at] for at, axis in enumerate(axes) if axis.name in "ZTC"}
    for at, axis in reversed(list(enumerate(axes))):
        if axis.name == "Q":
            free = [name for name in ("TZ" if axis.label else "ZTC") if name not in folds]
            hosts = free or [n for n in "TZ" if [axes[a].name for a in folds[n]] == [n]]
            if not hosts:
                raise ValueError("OME-TIFF cannot hold so many axes. Use the format 'tiff'.")
            folds.setdefault(hosts[0], []).append(at)
    ordered = dict(sorted(folds.items(), key=lambda item: item[1][0]))
    return {name: [] for name in "TZC" if name not in folds} | ordered


def check(image: Image) -> None:
    """Refuse what OME-TIFF cannot hold."""
    if (name := image.dtype.name) in ("int64", "uint64", "float16") or image.dtype.kind == "c":
        raise ValueError(f"OME-TIFF cannot hold {name} pixels. Choose another dtype, or OME-Zarr.")
    _folds(image)


def _unit(name: str, unit: str | None) -> Any:
    """OME's unit for an axis, if it has one of that name."""
    units = model.UnitsTime if name == "T" else model.UnitsLength
    return units.__members__.get((unit or "").upper())


def _set(element: Any, field: str, value: float | None, unit: Any) -> None:
    if value is not None:
        setattr(element, field, value)
        setattr(element, f"{field}_unit", unit)


def _channel(own: Channel, at: int, source: list[model.Channel], samples: int) -> model.Channel:
    known = own.number is not None and own.number < len(source)
    channel = source[own.number or 0].model_copy() if known else model.Channel()
    channel.id, channel.samples_per_pixel = f"Channel:0:{at}", samples
    channel.name = own.name and _NOT_XML.sub(" ", own.name)
    if own.colour:
        channel.color = model.Color(f"#{own.colour}")
    nanometre, micrometre = model.UnitsLength.NANOMETER, model.UnitsLength.MICROMETER
    for field, value, unit in (
        ("emission_wavelength", own.emission, nanometre),
        ("excitation_wavelength", own.excitation, nanometre),
        ("pinhole_size", own.pinhole, micrometre),
    ):
        if value != value_in(channel, field, unit.name.lower()):
            _set(channel, field, value, unit)
    if own.modality in [mode.value for mode in model.Channel_AcquisitionMode]:
        channel.acquisition_mode = model.Channel_AcquisitionMode(own.modality)
    return channel


def _place(axis: Axis, at: int) -> float:
    if axis.name in "YX":
        return axis.edge
    return axis.positions[at] if at < len(axis.positions) else axis.start + at * axis.step


def _planes(image: Image, axes: dict[str, Axis], sizes: dict, source: model.Pixels) -> list:
    """The source's planes, each moved by as much as the image's axes have been."""
    known = {(plane.the_t, plane.the_z, plane.the_c): plane for plane in source.planes}
    before = {name: read_axis(source, name) for name in FIELDS}
    nearest = {name: writing.source_planes(image, name, sizes[name]) for name in "TZ"}
    placed = {
        name
        for name, axis in axes.items()
        if _unit(name, axis.unit) and (axis.positions or abs(_place(axis, 0)) > 1e-6 * axis.step)
    }
    channels, planes = image.channels, []
    for frame, depth, at in (
        np.ndindex(sizes["T"], sizes["Z"], sizes["C"]) if known or placed else ()
    ):
        new, old = {"T": frame, "Z": depth}, {"T": nearest["T"][frame], "Z": nearest["Z"][depth]}
        own = known.get((old["T"], old["Z"], channels[at % len(channels)].number or 0))
        numbers = {"the_t": frame, "the_z": depth, "the_c": at}
        plane = own.model_copy(update=numbers) if own else model.Plane(**numbers)
        plane.hash_sha1 = None
        for name, axis in axes.items():
            field, now = FIELDS[name][1], _place(axis, new.get(name, 0))
            if getattr(plane, field) is None:
                _set(plane, field, now if name in placed else None, _unit(name, axis.unit))
            elif factor := ratio(before[name].unit, axis.unit):
                shift = now - _place(before[name], old.get(name, 0)) * factor
                stated = name == "T" or f"{field}_unit" in plane.model_fields_set
                to_own = ratio(axis.unit, unit_of(plane, field)) if stated else 1 / factor
                if to_own and abs(shift) > 1e-6 * axis.step:
                    setattr(plane, field, getattr(plane, field) + shift * to_own)
        planes.append(plane)
    return planes


def _modulo(image: Image, folded: dict[str, int]) -> model.XMLAnnotation:
    namespace = "http://www.openmicroscopy.org/Schemas/Additions/2011-09"
    root = ElementTree.Element("Modulo", namespace=namespace)
    for name, at in folded.items():
        axis = image.calibration.axes[at]
        fields = {"Type": axis.label if axis.label in _MODULO_TYPES else "other"}
        fields |= {"TypeDescription": axis.label or "", "Unit": axis.unit or ""}
        # tifffile counts the steps by rounding up, so the end must not lie a hair too far.
        end = axis.start + axis.step * (image.shape[at] - 1 - 1e-9)
        fields |= {"Start": str(axis.start), "Step": str(axis.step), "End": str(end)}
        stated = {key: _NOT_XML.sub(" ", value) for key, value in fields.items() if value}
        ElementTree.SubElement(root, f"ModuloAlong{name}", stated)
    text: Any = ElementTree.tostring(root, "unicode")
    return model.XMLAnnotation(id="Annotation:Modulo", namespace=MODULO, value=text)


def _alone(ome: model.OME, own: model.Image, image: Image) -> None:
    """Leave one image in the XML, with its regions moved onto its new pixels."""
    ome.images = [own]
    groups: list[Any] = [*ome.datasets, *ome.folders]
    for group in groups:
        group.image_refs = [ref for ref in group.image_refs if ref.id == own.id]
    wells = [well for plate in ome.plates for well in plate.wells]
    for well in wells:
        well.well_samples = [
            s for s in well.well_samples if getattr(s.image_ref, "id", 0) == own.id
        ]
    samples = {sample.id for well in wells for sample in well.well_samples}
    for run in (run for plate in ome.plates for run in plate.plate_acquisitions):
        run.well_sample_refs = [ref for ref in run.well_sample_refs if ref.id in samples]
    moves = {name: image.calibration.moves.get(name, (0, 1)) for name in "XYZT"}
    (left, across), (top, down) = moves["X"], moves["Y"]
    move = np.array([[across, 0, -left * across], [0, down, -top * down]])
    drawn = {ref.id for ref in own.roi_refs}
    for shape in (shape for roi in ome.rois if roi.id in drawn for shape in roi.union):
        old = shape.transform or model.AffineTransform(a00=1, a01=0, a02=0, a10=0, a11=1, a12=0)
        new = move @ [[old.a00, old.a01, old.a02], [old.a10, old.a11, old.a12], [0, 0, 1]]
        shape.transform = model.AffineTransform(
            **{f"a{r}{c}": v for (r, c), v in np.ndenumerate(new)}
        )
        for name in "zt":
            origin, factor = moves[name.upper()]
            if (at := getattr(shape, f"the_{name}")) is not None:
                setattr(shape, f"the_{name}", max(int((at + 0.5 - origin) * factor), 0))


def _blank() -> tuple[model.OME, model.Image]:
    """OME-XML for an image whose source had none."""
    sizes = {f"size_{name}": 1 for name in "xyzct"}
    pixels = {"id": "Pixels:0", "dimension_order": "XYZCT", "type": "bit", **sizes}
    own = model.Image(id="Image:0", pixels=model.Pixels.model_validate(pixels))
    return model.OME(images=[own]), own


def _describe_objective(ome: model.OME, own: model.Image, image: Image) -> None:
    lens = image.calibration.objective
    if any(lens) and not any(instrument.objectives for instrument in ome.instruments):
        name = lens.name and _NOT_XML.sub(" ", lens.name)
        objective = model.Objective(
            id="Objective:0", lens_na=lens.na, nominal_magnification=lens.magnification, model=name
        )
        if not ome.instruments:
            ome.instruments = [model.Instrument(id="Instrument:0")]
        ome.instruments[0].objectives = [objective]
        own.instrument_ref = model.InstrumentRef(id=ome.instruments[0].id)
        own.objective_settings = model.ObjectiveSettings(
            id=objective.id, refractive_index=lens.refractive_index
        )


def _annotate(ome: model.OME, own: model.Image, image: Image, folded: dict[str, int]) -> None:
    annotations = list(ome.structured_annotations or ())
    stale = {one.id for one in annotations if one.namespace in (NAMESPACE, MODULO)}
    text = notes.dump(image, ["ome"])
    added: list[Any] = [_modulo(image, folded)] if folded else []  # first, where tifffile looks
    added.append(model.CommentAnnotation(id="Annotation:SparseSR", namespace=NAMESPACE, value=text))
    kept: Any = [one for one in annotations if one.id not in stale]
    ome.structured_annotations = kept + added
    references = [ref for ref in own.annotation_refs if ref.id not in stale]
    own.annotation_refs = [model.AnnotationRef(id=one.id) for one in added] + references
    if not own.description or notes.is_record(own.description):
        own.description = notes.as_json(image.record) if image.record else None


def _xml(image: Image, folds: Folds) -> str:
    calibration, samples = image.calibration, image.size("S")
    if source := calibration.metadata.get("ome"):
        ome = parse(source["xml"])
        _alone(ome, own := ome.images[source["image"]], image)
    else:
        ome, own = _blank()
    pixels, old = own.pixels, own.pixels.model_copy()
    sizes = {name: math.prod(image.shape[at] for at in members) for name, members in folds.items()}
    axes = {name: calibration.axis(name) for name in "XY"}
    folded = {}
    for name, members in folds.items():
        named = [calibration.axes[at] for at in members]
        if named and (len(named) > 1 or (named[0].name == "Q" and named[0].label)):
            folded[name] = members[-1]
        if named and name in FIELDS and (named[0].name == name or not named[0].label):
            axes[name] = named[0]._replace(name=name)
    for name, axis in axes.items():
        unit, field = _unit(name, axis.unit), FIELDS[name][0]
        if unit is None and name != "T" and axis.step != 1:
            unit = model.UnitsLength.PIXEL
        if unit and (axis.is_even or getattr(pixels, field)):
            _set(pixels, field, abs(axis.step), unit)
        elif getattr(pixels, field):
            setattr(pixels, field, None)
    channels = image.channels if sizes["C"] == image.size("C") else [Channel()] * sizes["C"]
    pixels.channels = [_channel(one, at, old.channels, samples) for at, one in enumerate(channels)]
    if folded or any(one.namespace == MODULO for one in ome.structured_annotations or ()):
        old.planes = []  # their numbers count the folded axis too
    pixels.planes = _planes(image, {n: a for n, a in axes.items() if n not in folded}, sizes, old)
    dtype = writing.stored_type(image)
    for field, value in {
        "type": _TYPES.get(dtype.name, dtype.name),
        "dimension_order": "XY" + "".join(reversed(folds)),
        "size_x": image.size("X"),
        "size_y": image.size("Y"),
        "size_z": sizes["Z"],
        "size_t": sizes["T"],
        "size_c": sizes["C"] * samples,
        "significant_bits": calibration.bits,
        "interleaved": samples > 1,
        "big_endian": not np.little_endian,
        "metadata_only": None,
        "bin_data_blocks": [],
        "tiff_data_blocks": [model.TiffData(ifd=0, plane_count=math.prod(sizes.values()))],
    }.items():
        setattr(pixels, field, value)
    _describe_objective(ome, own, image)
    _annotate(ome, own, image, folded)
    ome.uuid, ome.creator = uuid.uuid4().urn, f"napari-sparse-sr {__version__}"
    return f'<?xml version="1.0" encoding="UTF-8"?>{ome.to_xml(indent=0).strip()}'


def write(path: Path, image: Image, blocks: writing.Blocks, work: Work) -> None:
    """Write strips or, for a large plane, tiles with a pyramid."""
    folds, names = _folds(image), image.calibration.names
    order = [at for members in folds.values() for at in members]
    order += [names.index(name) for name in "YXS" if name in names]
    options = {"description": _xml(image, folds).encode(), "metadata": None}
    large = max(image.size("Y"), image.size("X")) > 2 * TILE
    write_pages(path, image, blocks, work, order, options, pyramid=large)
