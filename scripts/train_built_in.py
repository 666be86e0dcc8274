"""Train the built-in models: `python scripts/train_built_in.py DATA/train [NAME ...]`.

A name is a method. The trees learn from generated images too.
"""

import sys
from dataclasses import replace
from pathlib import Path

import napari_sparse_sr as sr
from napari_sparse_sr.api.sources import read_sources
from napari_sparse_sr.core.work import Work, serial_blas
from napari_sparse_sr.io.images import list_images
from napari_sparse_sr.io.model_file import BUILT_IN_SCALES, built_in_path
from napari_sparse_sr.methods import METHODS
from napari_sparse_sr.tasks.options import Options
from napari_sparse_sr.training import fit
from napari_sparse_sr.training.examples import Examples
from napari_sparse_sr.training.generated import generated_planes
from napari_sparse_sr.training.planes import contrast, in_one_unit, sample_planes

# Mostly a sensor's pixel, with the papers' shrink and a mild blur as well.
OPTICS = [
    *[sr.Optics(noise=0)] * 6,
    sr.Optics(sampling="bicubic"),
    sr.Optics(psf_sigma=0.25, noise=0),
]
KEPT_PATCHES = 20_000  # of gcsc's
GENERATED = 60  # images of 256x256 pixels
FURTHER_STEPS = 0.35  # of the usual ones, for a tree that starts from its x3 sibling


def training_images(folder):
    """The images in the folder's subfolders, with every other photo, so that no kind dominates."""
    kinds = sorted(filter(Path.is_dir, Path(folder).iterdir()))
    return [
        sr.open_image(path)
        for kind in kinds
        for path in list_images(kind)[:: 1 + (kind.name == "photos")]
    ]


def training_planes(images):
    found = sample_planes(read_sources(images, Options.of(None, {})), Work())
    real = in_one_unit([[plane] for planes in found for plane in planes])
    return real + generated_planes(GENERATED, 0, Work())


def tree(planes, method, scale, start=None, **sizes):
    parameters, examples = METHODS[method].parameters.of(sizes), Examples(planes, scale, OPTICS, 0)
    with serial_blas():
        arrays = fit(method, examples, parameters, Work(), start and start.arrays)
    return sr.StoredModel(method, scale, parameters, OPTICS[0], contrast(planes), arrays)


def thinned(model):
    """Keep only some of `gcsc`'s training patches, which were drawn in random order."""
    if model.method != "gcsc":
        return model
    terms = model.arrays["code_lengths"][:KEPT_PATCHES].sum(dtype=int)
    ends = dict.fromkeys(("features", "code_lengths"), KEPT_PATCHES)
    ends |= dict.fromkeys(("code_indices", "code_values"), terms)
    return replace(model, arrays={name: a[: ends.get(name)] for name, a in model.arrays.items()})


def models(images, name):
    if METHODS[name].parameters.module == "tree":
        planes = training_planes(images)
        yield (first := tree(planes, name, 3))
        steps = int(first.parameters.steps * FURTHER_STEPS)
        yield from (tree(planes, name, scale, first, steps=steps) for scale in (2, 4))
    else:
        for scale in BUILT_IN_SCALES:
            yield thinned(sr.train(images, scale, method=name, optics=OPTICS))


if __name__ == "__main__":
    images = training_images(sys.argv[1])
    for name in sys.argv[2:] or ("anr-tree", "anr", "gcsc", "anr-cascade"):
        for model in models(images, name):
            model.save(built_in_path(model.method, model.scale), overwrite=True)
            print(model.method, model.scale, flush=True)
