"""The picture of docs/denoise.md, from a real stack in SPARSE_SR_DATA."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import napari_sparse_sr as sr

ROOT = Path(__file__).parents[2]
STACK = Path(os.environ["SPARSE_SR_DATA"]) / "volumes" / "aniso_chromosomes" / "chromosomes.tif"

if __name__ == "__main__":
    stack = sr.open_image(STACK)
    pictures = {
        "As recorded": np.asarray(stack.data),
        "Each plane alone": np.asarray(sr.upscale(stack, 1, denoise=True, across=()).data),
        "With its neighbours in z": np.asarray(sr.upscale(stack, 1, denoise=True).data),
    }
    plane = pictures["As recorded"].std(axis=(1, 2)).argmax()
    low, high = np.percentile(pictures["As recorded"][plane], [0.5, 99.8])
    figure, panes = plt.subplots(1, 3, figsize=(9.5, 4.1), layout="constrained")
    for pane, (title, picture) in zip(panes, pictures.items(), strict=True):
        pane.imshow(picture[plane], cmap="gray", vmin=low, vmax=high, interpolation="nearest")
        pane.set(xticks=[], yticks=[], title=title)
    figure.savefig(ROOT / "docs" / "denoise.jpg", dpi=110, pil_kwargs={"quality": 92})
