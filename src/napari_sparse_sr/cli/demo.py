"""`sparse-sr demo`."""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path


def demo(*, output: Path | None = None) -> None:
    """Open napari with the panel and an enlarged sample; with no display, write the files.

    Parameters
    ----------
    output
        Write the files to this folder, and open no window.
    """
    if output is None and (obstacle := _no_window()):
        print(obstacle)
        output = Path(tempfile.mkdtemp(prefix="sparse-sr-demo-"))
    if output is None:
        import napari

        from ..plugin.samples import show_demo

        show_demo(napari.Viewer())
        napari.run()
    else:
        _write(output)


def _no_window() -> str | None:
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        return "There is no display, so the demo is written to files."
    if not any(map(importlib.util.find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return (
            "There is no Qt, so the demo is written to files. "
            "For a window, install napari-sparse-sr[all]."
        )
    return None


def _write(folder: Path) -> None:
    import tifffile

    from ..api.files import upscale_file
    from ..core.atomic import replacing
    from ..plugin.samples import photo

    folder.mkdir(parents=True, exist_ok=True)
    source, result = folder / "sample.tif", folder / "sample-x3.tif"
    with replacing(source, overwrite=False) as draft:
        tifffile.imwrite(draft, photo()[0][0], photometric="rgb")
    upscale_file(source, result, 3)
    print(f"Sample:   {source}\nEnlarged: {result}")
