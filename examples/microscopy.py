"""A scripted napari session: three channels of fluorescence, to a calibrated OME-TIFF.

Run it with a folder for its files. It uses generated cells; open your own file in their place.
"""

import sys
from pathlib import Path

import napari
import numpy as np

import napari_sparse_sr as sr


def session(viewer, folder):
    channels = viewer.open_sample("napari-sparse-sr", "cells")
    results = []
    for layer in channels:
        upscaled, difference = sr.upscale_layer(layer, 3)
        share = np.abs(difference.data).max() / np.ptp(layer.data)
        print(f"{layer.name} differs from bicubic by up to {share:.0%} of its range.")
        results.append(viewer.add_layer(upscaled))
        viewer.add_layer(difference)
        layer.visible = False
    viewer.layers.selection = results
    return viewer.layers.save(str(folder / "cells-x3.ome.tif"), selected=True)


if __name__ == "__main__":
    print(*session(napari.Viewer(), Path(sys.argv[1])))
    napari.run()
