"""Measuring a band's blur and shift: those at which the recorded guide best explains it.

Lengths are in the band's pixels.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from ....core.axes import put
from ....imaging.cells import Pair
from ....imaging.optics import NO_BLUR, Optics
from ....imaging.resample import gaussian_taps
from ....measure.placement import Placement
from .comparison import Comparison

MOST_BLUR, MOST_SHIFT = 2.5, 2.55
_MARGIN = 22  # that a window needs round it, for the largest Gaussian, shift and passband
_USUAL_BLUR = 0.4  # of satellites, and where the search starts
# The search goes past the largest shift, to tell a band that is there from one that is farther.
_LOW, _HIGH = (0, -3, -3), (MOST_BLUR**2, 3, 3)
_POOR_FIT = 0.45, 0.7  # shares left unexplained, between which a measured blur is given up
TRIAL_WIDTHS = 0, 0.7, 1, 1.3  # times a band's blur, at which a denoised guide is compared
_RING = 4  # how far from the best shift the guide is tried, to see what it explains by chance
# Evidence is `BlockFit.score` times the pixels. An unrelated guide can gather this much by chance.
_CHANCE_EVIDENCE = 100
_AGREEMENT = 0.85  # the share of the evidence that must favour a shift before a band is moved


def _passband(taps: Sequence[float] | np.ndarray) -> np.ndarray:
    """The Laplacian of a plane that is filtered by `taps`, scaled to keep noise's variance."""
    smooth, bent = np.pad(taps, 1), np.convolve(taps, [-1, 2, -1])
    weights = np.outer(smooth, bent) + np.outer(bent, smooth)
    return weights / np.linalg.norm(weights)


#: From the finest detail to the coarsest.
PASSBANDS = (_passband([-1, 3, -1]), *(_passband(gaussian_taps(s)) for s in (0, 0.6, 1, 1.7)))


def window_margin(placement: Placement, stated: Iterable[Optics]) -> int:
    """The band's pixels that a window needs round it. A PSF's rings reach past a Gaussian."""
    ringed = (one for one in stated if one.psf is not None or one.psf_shape != "gaussian")
    reaches = (
        np.divide(placement.recorder(one).margins, placement.factors).max() for one in ringed
    )
    return _MARGIN + math.ceil(max(TRIAL_WIDTHS) * max(reaches, default=0))


def measure(comparison: Comparison) -> tuple[float, Pair, np.ndarray] | None:
    """The band's blur (unless it is stated), its shift and its passband; `None` if unrelated."""
    if (whole := _find_whole_shift(comparison)) is None:
        return None
    free, blur = not comparison.optics.width, comparison.optics.width or _USUAL_BLUR
    rounds = [(0.6 * free, 0.4), (0.6 * free, 0)]
    blur, shift = _refine(comparison, PASSBANDS[3], blur, whole, rounds)
    finest = _choose_passband(
        comparison, _bounded(comparison, blur, shift) if free else blur, shift
    )
    blur, shift = _refine(comparison, PASSBANDS[max(finest, 1)], blur, shift, [(0.2 * free, 0.1)])
    if max(map(abs, shift)) > MOST_SHIFT:
        return None
    # A band that lies exactly on the guide needs no interpolation, which saves time.
    down, across = (part if abs(part) >= 0.01 else 0.0 for part in shift)
    return blur, (down, across), PASSBANDS[finest]


def measure_again(comparison: Comparison, blur: float, shift: Pair, passband: np.ndarray) -> Pair:
    """The blur against a closer imitation of the band, and the share that is left unexplained."""
    blur = _refine(comparison, passband, blur, shift, [(0.1, 0)])[0]
    return _bounded(comparison, blur, shift), comparison.fit(passband, blur, shift).typical


def settle_blurs(measured: Sequence[Pair], factor: float) -> list[float]:
    """The blurs to undo, from `measure_again` for each band of one instrument."""
    if not measured:
        return []
    variances, left = np.square(measured)[:, 0], np.array(measured)[:, 1]
    slack = np.minimum(variances, 0.2)
    # Only the blur beyond the guide's own can be measured. The guide is taken to be as blurred, in
    # its own pixels, unless it fits more exactly than one real recording ever fits another.
    own = slack / max(factor, 2) ** 2 * np.minimum(left / 0.003, 1)
    variances += own * np.maximum(1 - 8 * left, 0)
    # Blurring a guide also hides the fine detail that it alone has, so a poor fit overstates the
    # blur. Undoing too much costs far more than undoing too little.
    variances *= np.interp(left, _POOR_FIT, (1, 0))
    # A band takes the blur of those that fit best, as far as its own fit leaves room for doubt.
    usual = np.quantile(variances, 0.5, weights=1 / (left + 0.01), method="inverted_cdf")
    room = slack * np.minimum(3 * left, 0.5)
    return np.sqrt(
        np.clip(usual, variances - room, variances + room).clip(0, MOST_BLUR**2)
    ).tolist()


def blocks_agree(comparison: Comparison, blur: float, shift: Pair, passband: np.ndarray) -> bool:
    """Whether the guide fits better for the shift all over the sample, and not just in a part."""
    moved, still = (comparison.fit(passband, blur, one) for one in (shift, (0, 0)))
    gains = moved.counts * np.log(still.left / moved.left)
    return bool(gains[gains > 0].sum() >= max(_AGREEMENT * np.abs(gains).sum(), _CHANCE_EVIDENCE))


def _find_whole_shift(comparison: Comparison) -> Pair | None:
    """The best shift by whole pixels; `None` if the guide fits about as well some way from it."""
    passband, reach = PASSBANDS[3], int(MOST_SHIFT)
    comparison = Comparison(comparison.views, comparison.placement, NO_BLUR, comparison.work)
    band, spare = comparison.band(passband), reach + _RING
    guide, (height, width) = comparison.guide(passband, _USUAL_BLUR, (0, 0), spare), band.shape[2:]

    def score(down: int, across: int) -> float:
        moved = guide[..., spare + down :, spare + across :][..., :height, :width]
        return comparison.regress(moved, band).score

    # Stripes fit as well at any shift along them, so a larger shift must fit a little better.
    shifts = itertools.product(range(-reach, reach + 1), repeat=2)
    scores = {shift: score(*shift) * (1 - 0.01 * math.hypot(*shift)) for shift in shifts}
    down, across = max(scores, key=scores.__getitem__)
    ring = np.rint(_RING * np.exp(2j * np.pi * np.arange(12) / 12))
    chance = max(score(down + int(step.imag), across + int(step.real)) for step in ring)
    # A pattern that repeats fits in many places, but no unrelated one fits very closely.
    enough = min(1.3 * chance, 2.5) + max(_CHANCE_EVIDENCE / max(comparison.pixels, 1), 0.03)
    return (down, across) if scores[down, across] > enough else None


def _refine(
    comparison: Comparison, passband: np.ndarray, blur: float, shift: Pair, rounds: Sequence[Pair]
) -> tuple[float, Pair]:
    """Improve the blur and each shift in turn, by each round's two sizes of step.

    The three hardly interact, since a blur is even and a shift is odd.
    """
    band, point = comparison.band(passband), [blur**2, *shift]

    def misfit(axis: int, value: float) -> float:
        variance, down, across = put(tuple(point), axis, value)
        guide = comparison.guide(passband, math.sqrt(variance), (down, across))
        score = comparison.regress(guide, band).score
        return math.exp(-score) * (1 + 0.01 * math.hypot(down, across) ** 2)

    least = misfit(0, point[0])
    for relative, length in rounds:
        for axis, size in enumerate([relative * (0.2 + 2 * point[0]), length, length]):
            if size:
                line, limits = partial(misfit, axis), (_LOW[axis], _HIGH[axis])
                point[axis], least = _descend(line, point[axis], least, size, limits)
    return math.sqrt(point[0]), (point[1], point[2])


def _descend(
    misfit: Callable[[float], float], start: float, first: float, size: float, limits: Pair
) -> tuple[float, float]:
    """The best of three places and of the bottom of the parabola through them, and its misfit."""
    middle = float(np.clip(start, limits[0] + size, limits[1] - size))
    places = middle - size, middle, middle + size
    tried = {place: first if place == start else misfit(place) for place in places}
    before, here, after = tried.values()
    bend = max(before - 2 * here + after, 1e-12)
    bottom = middle + size * np.clip((before - after) / (2 * bend), -2, 2)
    bottom = float(np.clip(bottom, *limits))
    tried = {start: first} | tried | {bottom: misfit(bottom)}
    return min(tried.items(), key=lambda item: item[1])


def _bounded(comparison: Comparison, blur: float, shift: Pair) -> float:
    """The blur, or less if the band has more fine detail than a guide so blurred would have."""
    fine, coarse = PASSBANDS[1 + (blur > 0.7) + (blur > 1.4)], PASSBANDS[3 + (blur > 0.7)]

    def excess(blur: float) -> float:
        low, high = (comparison.fit(passband, blur, shift) for passband in (coarse, fine))
        return low.mean(np.log(low.predicted(low.gains) / high.predicted(low.gains)))

    if (above := excess(blur)) <= 0:
        return blur
    below = excess(blur / 2)  # the excess is about linear in the variance
    return blur * math.sqrt(max(1 - 0.75 * above / max(above - below, 1e-9), 0))


def _choose_passband(comparison: Comparison, blur: float, shift: Pair) -> int:
    """The finest of `PASSBANDS` in which the guide's detail would show in the band, if it is there.

    Where the band's noise drowns the finest detail, a coarser passband has to speak for it. Where
    that detail would show and does not, the finest passband must be the one to say so.
    """
    fits = [comparison.fit(passband, blur, shift) for passband in PASSBANDS]
    best = max(fits, key=lambda fit: fit.score)
    shares = [best.mean(np.minimum(fit.predicted(best.gains), 1)) for fit in fits]
    shown = int(np.argmax(np.array(shares) >= max(shares) / 2))
    # Map products are resampled from another lattice, which scrambles their finest detail. A band
    # that the guide otherwise explains almost wholly is judged just below that.
    explained = np.array([best.mean(1 - fit.left) for fit in fits])
    clear = int(np.argmax(explained >= 0.8 * explained.max())) if explained.max() > 0.9 else 0
    return max(shown, min(clear, 2))
