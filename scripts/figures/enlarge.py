"""The pictures of the README and of docs/enlarge.md, from the real images in SPARSE_SR_DATA."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import tifffile

from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.tasks.options import Options

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ["SPARSE_SR_DATA"]) / "test"


def three_ways(image, scale):
    """The pixels as they are, bicubic, and the default method."""
    job = make_job(image, Options(scale, rgb=image.ndim == 3))
    return [image.repeat(scale, 0).repeat(scale, 1), job.bicubic().compute(), job.compute()]


def draw(name, titles, rows):
    """Each row is a label and its pictures, which share one grey scale."""
    height, width = rows[0][1][0].shape[:2]
    size = 9.6, 9.6 * height / width * len(rows) / len(titles) + 0.3
    figure, grid = plt.subplots(len(rows), len(titles), figsize=size, layout="constrained")
    for line, (label, pictures) in zip(np.atleast_2d(grid), rows, strict=True):
        low, high = np.percentile(pictures[0], [0.2, 99.8])
        for axes, picture in zip(line, pictures, strict=True):
            shown = np.clip((picture - low) / (high - low), 0, 1)
            axes.imshow(shown, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            axes.set(xticks=[], yticks=[])
        line[0].set_ylabel(label)
    for axes, title in zip(np.atleast_2d(grid)[0], titles, strict=True):
        axes.set_title(title)
    figure.savefig(ROOT / "docs" / name, dpi=110, pil_kwargs={"quality": 92, "subsampling": 0})


def before_and_after():
    bands = tifffile.imread(DATA / "satellite" / "S2A_MSIL1C_20170527_T33UUB_10m.tif")
    colours = np.moveaxis(bands[:3], 0, -1)
    crops = [picture[800:1040, 800:1080] for picture in three_ways(colours, 4)]
    infrared = tifffile.imread(DATA.parent / "multiband" / "s2_dsen2" / "malmo_20m.tif")
    job = make_job(infrared, Options(guide=bands))
    guided = [infrared.repeat(2, 1).repeat(2, 2), job.bicubic(), job]
    rows = [
        ("Colour, enlarged 4 times", crops),
        ("Infrared, guided by sharper bands", [one[5, 195:315, 215:355] for one in guided]),
    ]
    draw("before-after.jpg", ["As recorded", "Bicubic", "napari-sparse-sr"], rows)


def against_the_truth():
    embryo = tifffile.imread(DATA / "volume" / "arabidopsis-embryo.tif")[53, 6:102, 6:102]
    road = tifffile.imread(DATA / "aerial" / "palm_springs_2020_39.tif")[12:162, :150, 1]
    rows = []
    for label, truth in (("Plant embryo", embryo), ("Aerial photograph", road)):
        binned = truth.reshape(len(truth) // 3, 3, -1, 3).mean(axis=(1, 3))
        rows.append((label, [*three_ways(binned, 3), truth]))
    draw("enlarge.jpg", ["Input, binned 3 by 3", "Bicubic", "Enlarged", "The real image"], rows)


if __name__ == "__main__":
    before_and_after()
    against_the_truth()
