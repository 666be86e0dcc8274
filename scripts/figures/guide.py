"""The picture of docs/guide.md, from the Sentinel-2 scene of Malmö in SPARSE_SR_DATA."""

import tifffile
from enlarge import DATA, draw

from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.tasks.options import Options

FOLDER = DATA.parent / "multiband" / "s2_dsen2"
CROP = slice(186, 366), slice(180, 360)


def three_ways(name, band, scale):
    """A band as it is, by bicubic interpolation, and with the four 10 m bands as its guide."""
    bands, guide = (tifffile.imread(FOLDER / f"malmo_{size}.tif") for size in (name, "10m"))
    job = make_job(bands, Options(guide=guide))
    repeated = bands[band].repeat(scale, 0).repeat(scale, 1)
    return [repeated[CROP], job.bicubic()[band, *CROP], job[band, *CROP]]


if __name__ == "__main__":
    rows = [
        ("B12, recorded at 20 m", three_ways("20m", 5, 2)),
        ("B09, recorded at 60 m", three_ways("60m", 1, 6)),
    ]
    draw("guide.jpg", ["As recorded", "Bicubic, at 10 m", "With a guide, at 10 m"], rows)
