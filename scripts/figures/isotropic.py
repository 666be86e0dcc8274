"""The picture of docs/isotropic.md, from the real volumes in SPARSE_SR_DATA."""

import numpy as np
import tifffile
from enlarge import DATA, draw

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.tasks.options import Options

VOLUMES = DATA.parent / "volumes"


def sections(stack, row, box, **options):
    """One zx section as its slices are, by cubic interpolation, and as it is learned."""
    job = make_job(stack, Options(**options))
    cubic, learned = (one[:, row] for one in (job.bicubic(), job))
    nearest = job.grid.nearest(0, slice(0, len(cubic))).clip(max=job.source.shape[0] - 1)
    return [section[box] for section in (job.source[nearest, row], cubic, learned)]


if __name__ == "__main__":
    truth = tifffile.imread(VOLUMES / "iso_fibsem_medulla" / "sample1.tif")
    merged, box = truth.reshape(-1, 4, *truth.shape[1:]).mean(axis=1), np.s_[40:166, 30:156]
    brain = [*sections(merged, 96, box, scale=(4, 1, 1)), truth[:, 96][box]]
    stack = sr.open_image(VOLUMES / "aniso_chromosomes" / "chromosomes.tif")
    chromosomes = sections(stack, 76, np.s_[26:152], isotropic=True)
    titles = ["The slices", "Cubic", "Isotropic", "The real volume"]
    rows = [("Fly brain", brain), ("Chromosomes", [*chromosomes, np.full((126, 126), np.nan)])]
    draw("isotropic.jpg", titles, rows)
