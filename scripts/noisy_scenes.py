"""Simulated recordings for the denoiser: planes, films and stacks, with noise of many spectra."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from napari_sparse_sr.imaging.noise import FREQUENCIES, Noise
from napari_sparse_sr.measure.blocks import cut_blocks
from napari_sparse_sr.measure.noise import estimate_noise
from napari_sparse_sr.tasks.denoise.neighbours import Along

SIDE, _SOURCE = 144, 192  # of a scene, and of the pieces that move through it
_DOWN = np.float32(2 * np.pi * fft.fftfreq(_SOURCE))[:, None]
_ACROSS = np.float32(2 * np.pi * fft.rfftfreq(_SOURCE))


class Scene(NamedTuple):
    truth: np.ndarray  # of one plane
    planes: np.ndarray  # (n, h, w): that plane's recording, among its neighbours'
    along: tuple  # how those are arranged
    place: tuple  # and where the plane is
    noise: Noise  # as the denoiser is told it


def log_uniform(rng, low, high):
    return float(low * (high / low) ** rng.random())


def spectrum(rng):
    """A function of the frequencies down and across that gives some noise's power, or `None`."""
    shape = _fine_spectrum(rng)
    if shape is None or rng.random() < 0.75:
        return shape
    rise, width = rng.uniform(0, 1.5), rng.uniform(1.5, 4)  # and blotches, as colour noise has
    return lambda y, x: shape(y, x) * (1 + rise * np.exp(-(width**2) * (y * y + x * x)))


def _fine_spectrum(rng):
    kind, floor = rng.random(), rng.choice([0.002, 0.4]) * rng.random() ** 2 + 0.002
    a, b = rng.random(2)
    if kind < 0.4:
        return None
    if kind < 0.62:  # a detector that lags along the scan, or rings
        shares = [0.2 * b**3, 0.8 * a - 0.15][:: rng.choice([1, 1, -1])]
        return lambda *both: np.prod(
            np.broadcast_arrays(
                *(1 / (1 + r * r - 2 * r * np.cos(at)) for r, at in zip(shares, both, strict=True))
            ),
            axis=0,
        )
    if kind < 0.7:  # interpolated colours: a round or a slanted band, with what is folded into it
        edge, order, norm = 1.2 + 1.4 * a, 4 + 6 * b, rng.uniform(1, 2.5)
        return lambda y, x: (
            1 / (1 + ((abs(y) ** norm + abs(x) ** norm) ** (1 / norm) / edge) ** order)
            + (floor / 4 + 0.03 * b) * (1 + 0.8 * np.cos(2 * y) * np.cos(2 * x))
        )
    if kind < 0.84:  # pixels that were made finer, or smoothed
        width = 0.3 + 0.65 * a
        return lambda y, x: np.exp(-(width**2) * (y * y * (0.7 + 0.6 * b) + x * x)) + floor / 4
    if kind < 0.96:  # moved by part of a pixel, linearly or by a higher order
        order = rng.choice([2, 2, 6])
        return lambda y, x: (
            (1 - a**0.5 * np.sin(y / 2) ** order) * (1 - b**0.5 * np.sin(x / 2) ** order)
            + floor / 4
        )
    return lambda y, x: 1 + 0 * y + (1 + 6 * a) / (1 + (x / 0.15) ** 2)  # rows that flicker


def _piece(sources, rng):
    """A square of one of the sources, whose values are about 0 to 1, that is seldom blank."""
    kind = sources[rng.integers(len(sources))]
    while True:
        plane = kind[rng.integers(len(kind))]
        top, left = (rng.integers(length - _SOURCE + 1) for length in plane.shape)
        piece = np.rot90(plane[top : top + _SOURCE, left : left + _SOURCE], rng.integers(4))
        if piece.std() > 0.06 or rng.random() < 0.1:
            return piece


def _spots(rng):
    """The transform of a few round spots, whose peaks are about 1."""
    points, width = np.zeros((_SOURCE, _SOURCE), np.float32), rng.uniform(0.6, 2.2)
    count = int(log_uniform(rng, 8, 200))
    points[tuple(rng.integers(_SOURCE, size=(2, count)))] = rng.lognormal(0, 0.4, count)
    blur = np.exp(np.float32(-0.5 * width**2) * (_DOWN**2 + _ACROSS**2))
    return fft.rfft2(points) * blur * np.float32(2 * np.pi * width**2)


def _course(times, rng):
    """How something's brightness changes: it stays, fades, steps, flickers or flashes."""
    kind = rng.integers(5)
    if kind == 1:
        return np.exp((times * rng.choice([-1, -1, 1]) / log_uniform(rng, 5, 60)).clip(max=1))
    if kind == 2:
        return 1.0 * ((times > rng.normal(0, 2)) == rng.integers(2))
    if kind == 3:
        return rng.lognormal(0, log_uniform(rng, 0.02, 0.5), len(times))
    if kind == 4:
        return np.exp(-0.5 * ((times - round(rng.normal(0, 1.2))) / log_uniform(rng, 0.1, 2)) ** 2)
    return np.ones(len(times))


def _light(sources, times, deviation, rng):
    """The frames of a scene at some times. `deviation` is about that of the noise to come."""
    width = rng.choice([0, rng.uniform(0.3, 1.4), rng.uniform(1.4, 3.2)], p=[0.52, 0.35, 0.13])
    blur = np.exp(np.float32(-0.5 * width**2) * (_DOWN**2 + _ACROSS**2))
    steady, speed = np.ones(len(times)), log_uniform(rng, 0.01, 3) * (rng.random() < 0.85)
    if len(times) > 1 and rng.random() < 0.45:  # a stack: each layer comes into focus and leaves
        depth = log_uniform(rng, 0.4, 5)
        kind = [sources[rng.integers(len(sources))]]
        centres = (np.arange(-3, 4) + rng.uniform(-0.5, 0.5)) * 1.6 * depth
        courses = [0.6 * np.exp(-0.5 * ((times - at) / depth) ** 2) for at in centres]
        pieces = [_piece(kind, rng) for _ in courses[:: rng.choice([1, 1, 4])]]
        layers = [
            (fft.rfft2(pieces[at % len(pieces)]) * blur, course, rng.uniform(0, 1))
            for at, course in enumerate(courses)
        ]
    else:
        course = _course(times, rng) if len(times) > 1 and rng.random() < 0.3 else steady
        layers = [(fft.rfft2(_piece(sources, rng)) * blur, np.maximum(course, 0.2), speed)]
    for _ in range(rng.choice([0, 0, 0, 1] if len(times) == 1 else [0, 0, 1, 2])):
        height = deviation * log_uniform(rng, 1.5, 25)
        course = _course(times, rng) if len(times) > 1 else steady
        layers.append((_spots(rng), height * course, rng.choice([0, log_uniform(rng, 0.1, 5)])))
    waves = np.zeros((len(times), *blur.shape), np.complex64)
    for layer, course, speed in layers:
        places = times[:, None] * rng.normal(0, 0.7 * speed, 2)
        places += (times != 0)[:, None] * rng.normal(0, speed * (rng.random() < 0.2), places.shape)
        down, across = places.T[:, :, None, None]
        moved = np.complex64(course[:, None, None] * np.exp(1j * down * _DOWN))
        waves += layer * moved * np.complex64(np.exp(1j * across * _ACROSS))
    inner = slice((_SOURCE - SIDE) // 2, (_SOURCE + SIDE) // 2)
    return fft.irfft2(waves)[:, inner, inner].clip(0)


def _arrangement(rng):
    """No axis, one or two; the place of the plane along them; and each plane's time."""
    kind = rng.random()
    if kind < 0.58:
        return (), (), np.zeros(1)
    sizes = (int(rng.choice([2, 3, 5, 9, 15, 15, 15, 15])),) if kind < 0.96 else (5, 5)
    place = tuple(size // 2 if rng.random() < 0.7 else int(rng.integers(size)) for size in sizes)
    offsets = np.indices(sizes).reshape(len(sizes), -1).T - place
    paces = rng.permutation([1, rng.random() ** 2]) if sizes[1:] else [1]
    return tuple(Along(at, size) for at, size in enumerate(sizes)), place, offsets @ paces * 1.0


def scene(sources, shape, rng):
    """A scene whose noise has about the given `spectrum`, which is what the denoiser is told."""
    along, place, times = _arrangement(rng)
    deviation = log_uniform(rng, 0.006, 0.5) if rng.random() < 0.6 else log_uniform(rng, 0.05, 0.6)
    light = _light(sources, times, deviation, rng)
    if rng.random() < 0.35:
        noise, errors = Noise(deviation), deviation * rng.standard_normal(light.shape, np.float32)
    else:
        light += np.float32(rng.random() ** 4 * 0.5)
        photon = deviation**2 / 0.35
        read = max(photon, 0.6 * deviation) * rng.random() ** 2 * (rng.random() < 0.7)
        errors = np.float32(photon * rng.poisson(light / photon) - light)
        errors += read * rng.standard_normal(light.shape, np.float32)
        # Where few photons fall, the estimate allows for a fraction of one in every pixel.
        floor = rng.uniform(0.05, 0.4) * photon
        noise = Noise((read**2 + floor * photon) ** 0.5, photon, floor)
    tilts = rng.normal(0, 0.1, 2) * (rng.random() < 0.6)
    if shape is not None or tilts.any():
        told = np.ones((8, 8)) if shape is None else shape(FREQUENCIES[:, None], FREQUENCIES)
        y, x = 2 * np.pi * fft.fftfreq(SIDE)[:, None], 2 * np.pi * fft.rfftfreq(SIDE)
        power = np.exp(tilts[0] * np.cos(y) + tilts[1] * np.cos(x))
        power *= 1 if shape is None else shape(y, x) / told.mean()
        errors = fft.irfft2(fft.rfft2(errors) * np.float32(np.sqrt(power)))
        noise = noise if shape is None else noise.with_power(told / told.mean())
    own, planes = int(np.abs(times).argmin()), np.float32(light + errors)
    if len(along) == 2:
        own = place[0] * along[1].size + place[1]
    factor = rng.lognormal(0, 0.06)
    noise = noise.times(factor, factor)
    if shape is None and not along and rng.random() < 0.3:  # as measured, with some texture in it
        noise = estimate_noise(cut_blocks(np.float64(planes)), True) or noise
    return Scene(light[own], planes, along, place, noise)


def source(plane, binning, width):
    """A training plane, binned and blurred to lose its own noise, from about 0 to 1."""
    rows, columns = (length // binning for length in plane.shape)
    cut = plane[: rows * binning, : columns * binning]
    binned = ndimage.gaussian_filter(cut.reshape(rows, binning, -1, binning).mean((1, 3)), width)
    binned = np.pad(binned, [(0, max(_SOURCE - length, 0)) for length in binned.shape], "symmetric")
    low, high = np.quantile(binned, (0.005, 0.995))
    return np.float32((binned - low) / (high - low)).clip(0)
