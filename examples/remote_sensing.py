"""A scripted napari session: four bands, with reflectance conserved, to a GeoTIFF.

Run it with a folder for its files. It uses a generated scene; open your own file in its place.
"""

import sys
from pathlib import Path

import napari

import napari_sparse_sr as sr


def session(viewer, folder):
    bands = viewer.open_sample("napari-sparse-sr", "fields")
    results = []
    for layer in bands:
        upscaled, _ = sr.upscale_layer(layer, 2, conserve=True)
        upscaled.visible, layer.visible = layer.visible, False
        results.append(viewer.add_layer(upscaled))
    viewer.layers.selection = results
    return viewer.layers.save(str(folder / "fields-x2.geo.tif"), selected=True)


if __name__ == "__main__":
    print(*session(napari.Viewer(), Path(sys.argv[1])))
    napari.run()
