"""The picture of docs/deblur.md, from a real image in SPARSE_SR_DATA, and its table of spots."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import tifffile
from scipy import ndimage, signal
from skimage.feature import peak_local_max

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.recording import Recorder

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ["SPARSE_SR_DATA"]) / "test"
REACH = 9  # of a spot's profile, in result pixels


def profile(picture, places):
    """The spots' mean profile, above its ends, and its full width in input pixels."""
    cuts = [picture[y - REACH : y + REACH + 1, x - REACH : x + REACH + 1] for y, x in places]
    mean = np.mean(cuts, axis=0)
    line = (mean[REACH] + mean[:, REACH]) / 2
    line -= (line[0] + line[-1]) / 2
    above = np.interp(np.arange(0, 2 * REACH, 0.01), range(len(line)), line) > line.max() / 2
    return line, above.sum() * 0.01 / 2


def before_and_after():
    cells = np.float32(tifffile.imread(DATA / "fluorescence" / "F7_01_2_2_GFP_001.tif"))
    pictures = {
        "Bicubic": bicubic(cells, 2),
        "Blur undone": sr.upscale(cells, 2, optics=sr.Optics(psf_sigma=0.6)),
    }
    small = -ndimage.gaussian_laplace(pictures["Bicubic"], 2)
    places = peak_local_max(small, 8, num_peaks=100, exclude_border=REACH)
    busy = ndimage.uniform_filter(small.clip(0), 200)[100:-100, 100:-100]
    top, left = np.unravel_index(busy.argmax(), busy.shape)
    crop = np.s_[top : top + 200, left : left + 200]
    low, high = np.percentile(pictures["Blur undone"][crop], [0.5, 99.8])
    figure, (*panes, plot) = plt.subplots(
        1, 3, figsize=(10.5, 4), layout="constrained", width_ratios=[3, 3, 2]
    )
    for pane, (title, picture) in zip(panes, pictures.items(), strict=True):
        pane.imshow(picture[crop], cmap="gray", vmin=low, vmax=high, interpolation="nearest")
        pane.set(xticks=[], yticks=[], title=title)
        line, width = profile(picture, places)
        plot.plot(np.arange(-REACH, REACH + 1) / 2, line, label=f"{title}: {width:.1f} wide")
    plot.set(title="Mean of 100 puncta", xlabel="Input pixels", ylabel="Counts over surroundings")
    plot.margins(y=0.25)
    plot.set_ylim(bottom=0)
    plot.legend(fontsize=9, loc="upper center")
    figure.savefig(ROOT / "docs" / "deblur.jpg", dpi=110, pil_kwargs={"quality": 92})


def points():
    """Simulated points under a blur of 1 pixel: their width, and the least gap that shows a dip."""
    optics, rng = sr.Optics(psf_sigma=1), np.random.default_rng(0)
    places = 30 + 41 * np.indices((6, 6)).reshape(2, -1).T
    for peak in (30, 300):
        found = {"Bicubic": [], "Blur undone": []}
        for gap in range(12):
            truth = np.zeros((270, 270))
            truth[tuple(places.T)] = truth[tuple((places + np.array([0, gap])).T)] = 1
            low = Recorder(optics, 2)(truth) * peak * 8 * np.pi
            low = np.float32(rng.poisson(low + 20))
            results = bicubic(low, 2), sr.upscale(low, 2, optics=optics)
            for figures, result in zip(found.values(), results, strict=True):
                lines = [result[y, x - 3 : x + gap + 4] for y, x in places]
                peaks = [signal.find_peaks(line, prominence=0.15 * line.max())[0] for line in lines]
                split = np.mean([len(one) == 2 for one in peaks]) >= 0.8
                figures.append(split if gap else profile(result, places)[1])
        for name, (width, *split) in found.items():
            gap = (split.index(True) + 1) / 2 if any(split) else None
            print(f"{peak} photons, {name}: {width:.1f} pixels wide; two are told apart at {gap}")


if __name__ == "__main__":
    before_and_after()
    points()
