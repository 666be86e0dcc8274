"""Image quality scores."""

import math

import numpy as np

_SSIM_WINDOW = 11


def psnr(truth: np.ndarray, result: np.ndarray, data_range: float) -> float:
    """Peak signal-to-noise ratio in dB over the pixels that both have; at most 200."""
    error = np.nanmean(np.square((truth.astype(np.float64) - result) / data_range))
    return -10 * math.log10(max(error, 1e-20))


def ssim(truth: np.ndarray, result: np.ndarray, data_range: float) -> float:
    """Structural similarity with Wang et al.'s Gaussian window, over the pixels that both have."""
    from skimage.metrics import structural_similarity

    valid = np.isfinite(truth) & np.isfinite(result)
    short = [(0, max(_SSIM_WINDOW - length, 0)) for length in truth.shape]
    fill = truth[valid].mean()
    pair = [
        np.pad(np.where(valid, a, fill) / data_range, short, "symmetric") for a in (truth, result)
    ]
    score, local = structural_similarity(
        *pair, data_range=1, gaussian_weights=True, use_sample_covariance=False, full=True
    )
    return float(score if valid.all() else local[np.pad(valid, short)].mean())
