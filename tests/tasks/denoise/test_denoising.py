"""Choosing the model that removes noise."""

import numpy as np
from scenes import SHAPES
from scipy.ndimage import gaussian_filter

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.noise import correlated_noise
from napari_sparse_sr.imaging.recording import Recorder


def test_photons_and_noise_along_the_scan_get_denoisers_of_their_own(fits):
    rng, clean = np.random.default_rng(0), Recorder(sr.Optics(1), 1)(SHAPES)
    white = rng.normal(0, 15, clean.shape)
    sr.upscale(clean + white, 1, denoise=True)
    textured = 20 + 15 * np.abs(gaussian_filter(rng.normal(size=clean.shape), 0.8)) ** 2 * 100
    sr.upscale(rng.poisson(textured), 1, denoise=True)  # which that denoiser would smooth away
    assert not fits
    sr.upscale(clean + correlated_noise(white, (0, 0.3)), 1, denoise=True)
    sr.upscale(rng.poisson((clean - clean.min()) / 10), 1, denoise=True)
    found = [(fitting.optics.noise_correlation, fitting.photons) for fitting in fits]
    assert found == [((0, 0.3), False), ((0, 0), True)]
