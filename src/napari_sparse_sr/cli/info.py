"""`sparse-sr info`."""

from dataclasses import asdict, fields
from pathlib import Path


def info(*paths: Path) -> None:
    """Describe model files and images, or with none, the methods and their parameters.

    Parameters
    ----------
    paths
        Models and images.
    """
    for path in paths:
        lines = _model(path) if path.suffix == ".srdict" else _image(path)
        print(
            path,
            *(f"  {name}: {value}" for name, value in lines.items() if value is not None),
            sep="\n",
        )
    if not paths:
        from ..methods import METHODS

        for name, method in METHODS.items():
            print(f"{name}: {method.title}")
            for item in fields(method.parameters):
                print(f"  {item.name}={item.default}  {item.metadata['help']}")


def _model(path: Path) -> dict[str, object]:
    from ..io.model_file import VERSION, load

    model = load(path)
    optics = asdict(model.optics) | {"psf": model.optics.psf and "measured"}
    return {
        "method": model.method,
        "scale": model.scale,
        **asdict(model.parameters),
        **optics,
        "held out": model.report,
        "format version": VERSION,
        "sha256": model.hash,
    }


def _image(path: Path) -> dict[str, object]:
    from ..api.files import open_image

    data, calibration = open_image(path)
    return {
        "axes": calibration.names,
        "shape": data.shape,
        "dtype": data.dtype.name,
        **{
            f"{a.name} step": f"{a.step:g} {a.unit or ''}"
            for a in calibration.axes
            if a.unit or a.step != 1
        },
        "channels": ", ".join(channel.name for channel in calibration.channels if channel.name)
        or None,
        "nodata": calibration.nodata,
        "crs": calibration.geo and calibration.geo.crs,
    }
