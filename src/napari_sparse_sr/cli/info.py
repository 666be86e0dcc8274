"""`sparse-sr info`."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from .arguments import series_of


def info(*paths: Path, series: str | None = None) -> None:
    """Describe model files and images, or with none, the methods and their parameters.

    Parameters
    ----------
    paths
        Models and images.
    series
        Which image of a file that holds several: its number from 0, or its name.
    """
    for path in paths:
        lines = _model(path) if path.suffix == ".srdict" else _image(path, series_of(series))
        print(
            path,
            *(f"  {name}: {value}" for name, value in lines.items() if value is not None),
            sep="\n",
        )
    if not paths:
        from ..api.choices import METHODS

        for name, method in METHODS.items():
            print(f"{name}: {method.title}")
            for item in fields(method.parameters):
                print(f"  {item.name}={item.default}  {item.metadata['help']}")


def _model(path: Path) -> dict[str, object]:
    from ..api.models import load

    model = load(path)
    optics = asdict(model.optics) | {"psf": model.optics.psf and "measured"}
    return {
        "method": model.method,
        "scale": model.scale,
        **asdict(model.parameters),
        **optics,
        "held out": model.report,
        "sha256": model.hash,
    }


def _image(path: Path, series: int | str | None) -> dict[str, object]:
    from ..api.formats import SeveralImages, read_image

    try:
        image = read_image(path, series, lazy=True)
    except SeveralImages as error:
        if series is not None:
            raise
        return {f"series {number}": name for number, name in enumerate(error.names)}
    calibration, channels = image.calibration, image.channels

    def listed(values: Any) -> str | None:
        return ", ".join(map(str, values)) if any(values) else None

    return {
        "axes": calibration.names,
        "shape": image.shape,
        "dtype": image.dtype.name,
        "bit depth": calibration.bits,
        **{
            f"{axis.name} step": f"{axis.step:g} {axis.unit or ''}".strip()
            for axis in calibration.axes
            if axis.unit or axis.step != 1
        },
        "channels": listed([channel.name for channel in channels]),
        "emission, nm": listed([c.emission and round(c.emission) for c in channels]),
        "numerical aperture": calibration.objective.na,
        "nodata": calibration.nodata,
        "crs": calibration.geo and calibration.geo.crs,
        "stored overviews": len(image.levels) or None,
        **{f"made with {key}": image.record.get(key) for key in ("software", "method", "scale")},
    }
