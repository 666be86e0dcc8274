"""What an image's own spectrum says about its blur and its noise."""

import math

import numpy as np

_PIXEL = 1 / 12  # the variance of a pixel's own area
_SLACK = 1.3  # a stated blur may be a quarter too wide, and still be undone well
_CLEAR = 1.7  # times the noise floor: the least power that is taken for the scene's
_DYNAMIC_RANGE = 1e-7  # below this share of the strongest ring, the window's leakage shows
_FEWEST_TILES = 12  # to tell correlated noise from chance


def _spectra(tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The power of each tile that is whole and not flat, and the frequencies down and across.

    Tiles with much saturation or padding are left out, since those edges are not the optics'.
    """
    from scipy import fft

    tiles = tiles[np.isfinite(tiles).all(axis=(1, 2))]
    tiles = tiles[np.ptp(tiles, axis=(1, 2)) > 0]
    if len(tiles):
        clipped = (tiles == tiles.max()).sum(axis=(1, 2)) > 4
        tiles = tiles[~clipped] if np.count_nonzero(~clipped) >= len(tiles) / 4 else tiles
        tiles = tiles - tiles.mean(axis=(1, 2), keepdims=True)
        tiles /= np.abs(tiles).max()
    rows, columns = tiles.shape[1:]
    taper = np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1])
    down, across = np.broadcast_arrays(np.abs(fft.fftfreq(rows))[:, None], fft.rfftfreq(columns))
    return np.abs(fft.rfft2(tiles * taper)) ** 2, down, across


def _at_nyquist(power: np.ndarray, along: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each spectrum's mean where one frequency is near its highest and the other is low."""
    return power[..., (along >= 0.42) & (other <= 0.2)].mean(axis=-1)


def blur_bound(tiles: np.ndarray) -> float:
    """The most Gaussian blur, in pixels, that tiles of shape (n, h, w) can have been through.

    No scene has more power at high frequencies than at low ones; scattered points have as much.
    A blur of sigma multiplies power by `exp(-(2 pi sigma f)**2)`, so wherever the scene stands
    clear of the noise, its fall from lower frequencies limits sigma. Each ring of frequencies is
    read by its median, which a grating or a border does not move. The bound is infinite for an
    image that is too small, too flat or too noisy to show anything.
    """
    side = min(tiles.shape[1:])
    if side < 24:
        return math.inf
    power, down, across = _spectra(tiles)
    if not len(power):
        return math.inf
    mean, ring = power.mean(axis=0), np.rint(np.hypot(down, across) * side)
    rings = np.arange(2, side // 2)
    levels = np.array([np.median(mean[ring == number]) for number in rings])
    # Noise that is correlated along the scan is strongest at the other axis's highest frequency.
    floor = max(_at_nyquist(mean, down, across), _at_nyquist(mean, across, down))
    floor = max(floor, _DYNAMIC_RANGE * levels.max())
    energies = power[:, (ring >= side / 16) & (ring <= side / 4)].sum(axis=1)
    samples = rings * energies.sum() ** 2 / (energies @ energies)  # independent ones, in each ring
    squares = (2 * math.pi * rings / side) ** 2
    variances = np.full(len(rings), math.inf)  # of the blur, at most, as each ring sees it
    for high in np.flatnonzero(levels > _CLEAR * floor):
        lower = np.flatnonzero((rings >= 0.45 * rings[high]) & (rings <= 0.75 * rings[high]))
        if len(lower) > 1:
            chance = 2.5 * math.sqrt(1 / samples[lower].sum() + 1 / samples[high])
            fall = np.log(np.maximum(levels[lower] / (levels[high] - floor), 1)) + chance
            variances[high] = np.median(fall / (squares[high] - squares[lower]))
    best = int(variances.argmin())
    if variances[best] == math.inf:
        return math.inf
    # Where a scene's power falls as a power of frequency, it adds twice as much to the variance
    # half an octave lower. Points add nothing, and their bound is so tight that it needs slack.
    added = variances[np.abs(rings - rings[best] / math.sqrt(2)).argmin()] - variances[best]
    most = max(variances[best] - _PIXEL, 0)
    return math.sqrt(np.clip(_SLACK**2 * (most - added), most, _SLACK**2 * most))


def scan_correlation(tiles: np.ndarray) -> tuple[float, float]:
    """How much more the noise of neighbours correlates down, or across, than the other way.

    At the highest frequencies, a scene is weak and much the same both ways. A correlation of r
    across makes noise `((1 + r) / (1 - r))**2` times as strong at the highest frequency down as
    at the highest across. Noise is in every tile, whereas stripes in a scene are not, so the
    reading is the one that three tiles in four reach.
    """
    if min(tiles.shape[1:]) < 16:
        return 0.0, 0.0
    power, down, across = _spectra(tiles)
    if len(power) < _FEWEST_TILES:
        return 0.0, 0.0
    ratios = np.log(
        (_at_nyquist(power, down, across) + 1e-30) / (_at_nyquist(power, across, down) + 1e-30)
    )
    low, middle, high = np.quantile(ratios, (0.25, 0.5, 0.75))
    if low * high <= 0:
        return 0.0, 0.0
    shares = np.linspace(0, 0.8, 33)
    model = 1 / (
        1 + shares[:, None, None] ** 2 - 2 * shares[:, None, None] * np.cos(2 * np.pi * across)
    )
    expected = np.log(_at_nyquist(model, down, across) / _at_nyquist(model, across, down))
    share = float(np.interp(abs(middle), expected, shares))
    return (0.0, share) if middle > 0 else (share, 0.0)
