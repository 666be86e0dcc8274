"""Train the built-in models: `python scripts/train_built_in.py DATA/train [METHOD ...]`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import napari_sparse_sr as sr
from napari_sparse_sr.io.images import list_images
from napari_sparse_sr.io.model_file import BUILT_IN_SCALES, built_in_path

# Mostly a sensor's pixel, with the papers' shrink and a mild blur as well.
OPTICS = [
    *[sr.Optics(noise=0)] * 6,
    sr.Optics(sampling="bicubic"),
    sr.Optics(psf_sigma=0.25, noise=0),
]
CAUTION = 0.9
KEPT_PATCHES = 20_000
PARAMETERS = {
    "anr-tree": {},
    "anr": {},
    "gcsc": {},
    "anr-cascade": {"steps": 200},
}


def tempered(model):
    """Scale the trees' detail down a little. No one image is as varied as the training mixture,
    and on the training images this gains most where the model gains least."""
    factors = {"regressors": CAUTION, "context": 1 / CAUTION}  # later stages see what they saw
    arrays = {
        name: array * factors.get(name.partition(".")[2], 1) for name, array in model.arrays.items()
    }
    return replace(model, arrays=arrays)


def compact(model):
    """Round each row of each regressor to 7 bits, which lets the wheel compress it."""
    arrays = dict(model.arrays)
    for name in [name for name in arrays if name.endswith("regressors")]:
        values = arrays[name].astype(np.float32)
        largest = np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-4)
        step = 2 ** np.ceil(np.log2(largest)) / 64
        # Rounding the running sum keeps each patch's sum at zero.
        levels = np.diff(np.round(np.cumsum(values / step, axis=-1)), prepend=0)
        arrays[name] = (levels * step + 0.0).astype(np.float16)
    return replace(model, arrays=arrays)


def thinned(model):
    """Keep only some of `gcsc`'s training patches, which were drawn in random order."""
    if model.method != "gcsc":
        return model
    terms = model.arrays["code_lengths"][:KEPT_PATCHES].sum(dtype=int)
    ends = dict.fromkeys(("features", "code_lengths"), KEPT_PATCHES)
    ends |= dict.fromkeys(("code_indices", "code_values"), terms)
    return replace(model, arrays={name: a[: ends.get(name)] for name, a in model.arrays.items()})


def training_images(folder):
    """The images in the folder's subfolders, with every other photo, so that no kind dominates."""
    kinds = sorted(filter(Path.is_dir, Path(folder).iterdir()))
    return [
        sr.open_image(path)
        for kind in kinds
        for path in list_images(kind)[:: 1 + (kind.name == "photos")]
    ]


if __name__ == "__main__":
    images = training_images(sys.argv[1])
    for method in sys.argv[2:] or PARAMETERS:
        for scale in BUILT_IN_SCALES:
            model = sr.train(images, scale, method=method, optics=OPTICS, **PARAMETERS[method])
            thinned(compact(tempered(model))).save(built_in_path(method, scale), overwrite=True)
            print(method, scale, model.report, flush=True)
