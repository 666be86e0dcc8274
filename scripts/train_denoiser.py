"""Train the built-in denoiser: `python scripts/train_denoiser.py DATA/train [STEPS]`.

Each octave learns from what the denoiser itself made of the coarser ones, so the examples are made
afresh in rounds.
"""

import sys
from pathlib import Path

import numpy as np
from noisy_scenes import SIDE, scene, source, spectrum
from safetensors.numpy import save_file

import napari_sparse_sr as sr
from napari_sparse_sr.core.box import Box
from napari_sparse_sr.core.work import Work, serial_blas
from napari_sparse_sr.imaging.planes import grey_planes
from napari_sparse_sr.imaging.raster import Raster
from napari_sparse_sr.io.images import list_images
from napari_sparse_sr.methods.parameters import TreeParameters
from napari_sparse_sr.tasks.denoise.denoiser import FILE, Denoiser
from napari_sparse_sr.tasks.denoise.kernels import stage_inputs
from napari_sparse_sr.tasks.denoise.neighbours import BANDS
from napari_sparse_sr.tasks.denoise.octaves import halved, octave_noise
from napari_sparse_sr.tasks.denoise.pyramid import CORRECTED, Layout, Pyramid
from napari_sparse_sr.training.generated import generated_planes
from napari_sparse_sr.training.tree import descend
from napari_sparse_sr.training.tree.pool import Piece
from napari_sparse_sr.training.tree.start import starting_arrays

SIZES = {"features": 16, "codes": 12, "roots": 8, "stages": 4}
STEPS, ROUND = 200_000, 2500
GROUPS, SCENES = 110, 5  # in a round; the scenes of a group share a spectrum
CROPS, SHARES = (7, 2, 1), (0.68, 0.22, 0.1)  # of each octave: from a scene, and of the steps
# At 1 each scene would count by its decibels, and the smoothest would outweigh all texture.
EMPHASIS = 0.5
#: Images that no step sees, on which the design's constants were chosen.
HELD_OUT = ("D6_01_1_2", "D6_01_2_2", "sub-rat4", "spyndex")


def read_sources(folder):
    """Lists of planes, each of which is drawn from as often."""
    real = {"cells": [], "others": []}
    for kind in sorted(filter(Path.is_dir, Path(folder).iterdir())):
        cells = kind.name in ("fluorescence", "cell-painting")
        ways = [(1, 1), (2, 0.5), (3, 0.3)] if cells else [(1, 0), (2, 0), (3, 0)]
        for path in list_images(kind)[:: 1 + (kind.name == "photos")]:
            if not path.name.startswith(HELD_OUT):
                image = sr.open_image(path)
                for plane in grey_planes(image.data, image.axes, None)[:, 0]:
                    found = [source(plane, *way) for way in ways if min(plane.shape) >= 80 * way[0]]
                    real["cells" if cells else "others"] += found * (3 if kind.name == "sem" else 1)
    soft, sharp = (
        [source(plane.fine, 1, 0) for plane in generated_planes(120, 0, Work(), soft)]
        for soft in (True, False)
    )
    return [*[real["cells"]] * 2, *[real["others"]] * 3, soft, sharp]


def ascent(denoiser, made):
    """A scene's pyramid, and the arguments that take its plane up that."""
    plane = Box(0, 0, *made.truth.shape)
    spans = [slice(0, one.size) for one in made.along]
    pyramid = Pyramid(made.planes, Layout.of(plane, plane, denoiser.halo), made.along, spans)
    own = np.ravel_multi_index(made.place, [one.size for one in made.along]) if spans else 0
    return pyramid, (denoiser, slice(own, own + 1), made.noise)


class OctavePool:
    """Crops of first estimates, and what they lack, in the form that `descend` takes."""

    size, outputs = 32, np.zeros(1, np.int64)

    def __init__(self, sources, arrays, groups):
        self.sources, self.halo = sources, Denoiser(arrays).halo
        side, count = self.size + 2 * self.halo, groups * SCENES * sum(CROPS)
        self.layers = np.zeros((count, 4 + BANDS, side, side), np.float32)
        self.components = np.zeros((count, self.size, 1, self.size), np.float32)
        self.valid = np.zeros((count, self.size, self.size), np.float32)
        self.chances = np.zeros(count)
        self.bands = np.zeros((groups, CORRECTED, 9), np.float32)

    def refill(self, arrays, seed, work):
        denoiser = Denoiser({name: array.copy() for name, array in arrays.items()})
        work.map(lambda group: self._fill(denoiser, group, seed), range(len(self.bands)))

    def _span(self, group, octave):
        first = SCENES * (group * sum(CROPS) + sum(CROPS[:octave]))
        return np.arange(first, first + SCENES * CROPS[octave])

    def _fill(self, denoiser, group, seed):
        rng = np.random.default_rng([seed, group])
        shape = spectrum(rng)
        for number in range(SCENES):
            made = scene(self.sources, shape, rng)
            truths = [Raster(made.truth[None], Box(0, 0, SIDE, SIDE))]
            for _ in range(CORRECTED - 1):
                truths.append(halved(truths[-1]))
            pyramid, arguments = ascent(denoiser, made)
            for octave, estimate, result in pyramid.ascend(*arguments):
                if octave < CORRECTED:
                    self.bands[group, octave] = octave_noise(made.noise, octave).bands
                    slots = self._span(group, octave)[number::SCENES]
                    frame = pyramid.layout.frames[octave]
                    self._cut(estimate, frame, result, truths[octave].values[0], slots, rng)

    def _cut(self, estimate, frame, result, truth, slots, rng):
        """Cut crops, whose errors are weighed against the scene's own."""
        values, inverse = (result.box.of(one[0], frame) for one in estimate[:3:2])
        left = np.square(result.values[0] - truth) + 0.004 / np.square(inverse)
        variances = 1 / np.square(inverse)
        weights = variances / variances.mean() * (variances.mean() / left.mean()) ** EMPHASIS
        for slot in slots:
            top, start = rng.integers(-4, len(truth) - self.size + 5, 2).clip(0, len(truth) - 32)
            box = Box(top, start, top + self.size, start + self.size)
            layers = estimate.values, estimate.inverse_noise, *estimate.parts
            self.layers[slot] = 0
            for at, layer in enumerate(layers):
                self.layers[slot, at] = box.grow(self.halo).of(layer[0], frame)
            lack = (box.of(truth, result.box) - box.of(values, result.box)) * box.of(
                inverse, result.box
            )
            self.chances[slot] = (box.of(left, result.box).mean() / left.mean()) ** 0.7
            self.components[slot, :, 0] = lack
            self.valid[slot] = box.of(weights, result.box) / self.chances[slot]

    def take(self, rng, count, width, _):
        group, octave = rng.integers(len(self.bands)), rng.choice(CORRECTED, p=SHARES)
        slots = self._span(group, octave)
        sums = self.chances[slots].cumsum()
        chosen = slots[sums.searchsorted(rng.random(count) * sums[-1])]
        rows = np.zeros((self.layers.shape[1], 1, self.layers.shape[2], width), np.float32)
        rows[:, 0, :, : count * rows.shape[2]] = np.concatenate(self.layers[chosen], axis=2)
        inputs, inverse = stage_inputs(rows[0], rows[2:], rows[1])
        return Piece(inputs, inverse[0], chosen, self.bands[group, octave])


def first_arrays(**sizes):
    """A tree's, with a filter for every input and a threshold for every band."""
    arrays = starting_arrays((1, 1), TreeParameters(**sizes), True, 0)
    shape = list(arrays["filters"].shape)
    shape[2] = 3 + BANDS
    arrays["filters"] = 0.04 * np.random.default_rng(0).standard_normal(shape, np.float32)
    arrays["thresholds"] = arrays["thresholds"][..., None].repeat(9, 2) - np.float32(np.log(9))
    return arrays


def train(sources, arrays, steps, work, rate=0.003, groups=GROUPS, seed=0):
    """Change the arrays, and yield the step and its error after each round."""
    pool = OctavePool(sources, arrays, groups)
    with serial_blas():
        pool.refill(arrays, seed, work)
        free = np.zeros((3, 1, 3, 1), np.float32)  # an atom need not sum to zero
        errors = descend(arrays, pool, steps, rate, 0, free, seed, work.threads)
        for step, error in enumerate(errors, 1):
            if step == steps or step % ROUND == 0 or step == ROUND // 5:
                yield step, error
                if step < steps:
                    pool.refill(arrays, seed + step, work)


if __name__ == "__main__":
    found, steps = first_arrays(**SIZES), int(sys.argv[2]) if sys.argv[2:] else STEPS
    for report in train(read_sources(sys.argv[1]), found, steps, Work()):
        print(*report, flush=True)
    save_file(found, FILE)
