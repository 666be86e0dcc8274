"""Estimating noise, and how it grows with intensity, from 8x8 blocks.

White noise has the same energy at every frequency, and scenes have least at the highest.
Blocks are weighted by how quiet their middle frequencies are, and the noise is read from
their highest ones. For noise the two are independent, so the choice does not bias the reading.
Blocks with hot pixels, beads, edges, padding or saturation have no weight at all.
Weights are continuous in the data, so rounding cannot make the estimate jump.
"""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.noise import Noise
from ..simd.jit import kernel, step
from .blocks import (
    CEILING,
    HIGHEST,
    LEVEL,
    MIDDLE,
    READ,
    SPAN,
    SPARSE,
    UPPER,
    WEIGHT,
    describe_blocks,
)

# The share of the upper band's excess that is taken for texture, and at most of the noise.
_ALIASED, _MOST_ALIASED = 0.8, 0.4
_QUIET = 0.1  # the share of blocks that have full weight
_BANDS = (0.0, 0.08, 0.25, 0.55, 1.0, 2.0)  # of the intensity range
_ENOUGH = 4.0  # blocks' worth of weight for a band to be read
_SMALL_SIDES, _MARGINS = (16, 32, 64, 80), (3, 1.6, 1.2, 1)  # what a cautious estimate is raised by
# So few blocks can miss that noise rises with intensity, so this much is assumed, in sigmas.
_RISES = (0.2, 0.25, 0.15, 0)
_LEAST_LIT = 0.25  # sparser photons are read as if this dense, so that one is not taken for a spot


class Estimate(NamedTuple):
    """A sample's noise, and what is needed to compare it with another's."""

    noise: Noise
    blocks: float  # how many blocks' worth it was read from
    quiet: float  # the intensity of those blocks
    mean: float  # and that of all that were usable


def estimate_noise(blocks: np.ndarray, aliased: bool = False) -> Noise:
    """The noise in float64 blocks, shape (n, 64), in which missing pixels are NaN.

    An instrument with little blur folds texture into the highest frequencies. With `aliased`,
    a share of what the quiet blocks' next frequencies have in excess is taken off for that.
    """
    return estimate_each(describe_blocks(blocks)[None], aliased)[0].noise


def estimate_each(tables: np.ndarray, aliased: bool, side: float = math.inf) -> list[Estimate]:
    """The estimate from each table of `describe_blocks`, shape (samples, blocks, columns).

    Where a small `side` is given for the planes, it is a cautious upper bound.
    """
    weighed, units = np.array(tables, order="C"), np.empty((len(tables), 4))
    _weigh(weighed, units)
    order = np.argsort(weighed[..., MIDDLE], axis=1)
    found = np.zeros((len(tables), 6))
    _fit(weighed, units, order, aliased, np.empty(tables.shape[1]), found)
    estimates = []
    for (floor, slope, start, blocks, quiet, mean), (unit, darkest, span, photon) in zip(
        found.tolist(), units.tolist(), strict=True
    ):
        gain = slope * unit * (unit / span) if slope else 0.0
        noise = Noise(math.sqrt(floor) * unit, gain, darkest + start * span) if floor else Noise()
        if noise and photon > gain:  # sparse photons show their gain, but too flat a line
            noise = Noise(noise.sigma, photon, darkest + noise.sigma * (noise.sigma / photon))
        estimates.append(Estimate(noise, blocks, darkest + quiet * span, darkest + mean * span))
    if side >= _SMALL_SIDES[-1]:
        return estimates
    return [_raised(estimate, side) for estimate in estimates]


def _raised(estimate: Estimate, side: float) -> Estimate:
    """An estimate raised for a small plane, where a little sharpened noise outweighs any gain."""
    margin, rise = (float(np.interp(side, _SMALL_SIDES, one)) for one in (_MARGINS, _RISES))
    noise = estimate.noise._replace(gain=estimate.noise.gain + rise * estimate.noise.sigma)
    return estimate._replace(noise=noise.times(margin, margin))


@step
def _ramp(value: float, start: float, stop: float) -> float:
    return min(max((value - start) / (stop - start), 0.0), 1.0)


@step
def _admit_photons(table: np.ndarray) -> float:
    """Give weight to blocks of a few lit pixels, if they are the rule and their spectra white.

    Returns the size of one photon, as far as they are believed.
    """
    sparse = usable = middle = highest = photon = 0.0
    for block in table:
        usable += block[WEIGHT]
        if block[SPARSE]:
            energy = 5 * block[MIDDLE] + block[HIGHEST] + 1e-30
            middle, highest = middle + block[MIDDLE] / energy, highest + block[HIGHEST] / energy
            sparse += 1
    if sparse >= max(3, len(table) / 32):
        weight = _ramp(sparse / (sparse + usable), 0.3, 0.5) * _ramp(
            highest / (middle + 1e-30), 0.5, 0.7
        )
        for block in table:
            if block[SPARSE]:
                block[WEIGHT] = weight
                photon += weight / sparse * block[SPAN] * math.sqrt(block[MIDDLE] / block[SPARSE])
                block[SPAN] *= math.sqrt(max(_LEAST_LIT / block[SPARSE], 1))
    return photon


@kernel
def _weigh(tables: np.ndarray, units: np.ndarray) -> None:
    """Settle the weights; bring energies to one unit, and levels to places from 0 to 1."""
    for n in range(len(tables)):
        table, ceiling = tables[n], -1e308
        units[n, 3] = _admit_photons(table)
        for block in table:
            ceiling = max(ceiling, block[CEILING])
        unit = weights = mean = 0.0
        for block in table:
            if block[CEILING] == ceiling:  # saturated
                block[WEIGHT] = 0
            if block[WEIGHT]:
                unit, weights = max(unit, block[SPAN]), weights + block[WEIGHT]
                mean += (block[LEVEL] - mean) * (block[WEIGHT] / weights)
        below = above = 0.0
        for block in table:
            reach = block[WEIGHT] * (block[LEVEL] - mean)
            below, above = min(below, reach), max(above, reach)
        units[n, 0], units[n, 1], units[n, 2] = unit, mean + below, above - below
        for block in table:
            gain = (block[SPAN] / unit) ** 2 if block[WEIGHT] else 0.0
            block[MIDDLE] = block[MIDDLE] * gain + 1e-300
            block[UPPER], block[HIGHEST] = block[UPPER] * gain, block[HIGHEST] * gain
            block[LEVEL] = _ramp(block[LEVEL] - mean, below, above) if above > below else 0.0


@step
def _read(
    table: np.ndarray, order: np.ndarray, members: np.ndarray, aliased: bool
) -> tuple[float, float, float, float, float]:
    """A band's size; and its quiet blocks' number, place, variance and middle frequencies."""
    size = 0.0
    for member in members:
        size += member
    if size < 1e-9:
        return 0.0, 0.0, 0.0, 0.0, 1.0
    quietest = max(_QUIET * size, min(_ENOUGH, size))
    left, logarithm = quietest, 0.0
    for row in order:
        share = min(members[row], left)
        if share > 0:
            logarithm += share * math.log(table[row, MIDDLE])
            left -= share
    quiet = math.exp(logarithm / quietest)
    weights = place = upper = variance = 0.0
    for row in range(len(members)):
        if members[row]:
            weight = members[row] * min(1.3 * quiet / table[row, MIDDLE], 1) ** 4
            weights, place = weights + weight, place + weight * table[row, LEVEL]
            upper += weight * table[row, UPPER]
            variance += weight * table[row, HIGHEST]
    if aliased:
        variance -= min(max(_ALIASED * (upper - variance), 0), _MOST_ALIASED * variance)
    return size, weights, place / weights, variance / weights, quiet


@step
def _membership(place: float, band: int, level: float) -> float:
    """How far a block belongs to all (band -1), to the bright (0), or to one of `_BANDS`."""
    if band <= 0:
        return 1.0 if band else _ramp(place - level, 0.1, 0.2)
    before, peak, after = _BANDS[band - 1], _BANDS[band], _BANDS[band + 1]
    return min(_ramp(place, before, peak), _ramp(place, after, peak))


@kernel
def _fit(
    tables: np.ndarray,
    units: np.ndarray,
    orders: np.ndarray,
    aliased: bool,
    members: np.ndarray,
    out: np.ndarray,
) -> None:
    """The line of variance against intensity. Texture only adds, so it stays under every band."""
    for n in range(len(tables)):
        table, level, variance, slope = tables[n], 0.0, 0.0, 0.0
        for band in range(-1, len(_BANDS) - 1):
            moment = 0.0
            for row in range(len(table)):
                members[row] = table[row, WEIGHT] * _membership(table[row, LEVEL], band, level)
                moment += members[row] * table[row, LEVEL]
            size, blocks, place, found, middle = _read(table, orders[n], members, aliased)
            rise = max(found - variance, 0) / max(place - level, 0.05)
            if band < 0:
                level, variance = place, found
                out[n, 3], out[n, 4], out[n, 5] = blocks, place, moment / max(size, 1e-9)
            elif band == 0:  # bright objects may be few, so their blocks are first read together
                # Blocks that vary by more than they are brighter hold spots, and not a level.
                contrast = (place - level) * (units[n, 2] / units[n, 0]) / math.sqrt(middle)
                slope = rise * _ramp(size, 0.5, 1.5) * _ramp(contrast, 0.6, 1.0)
            else:
                trust = _ramp(size, _ENOUGH - 1, _ENOUGH + 1) * _ramp(place - level, 0.08, 0.12)
                # The least of several readings is low by chance, once their texture is taken off.
                chance = aliased * math.sqrt(2 / READ * (1 / max(blocks, 1e-9) + 1 / out[n, 3]))
                most = rise + found * chance / max(place - level, 0.05)
                slope -= trust * max(slope - most, 0)
            if not variance or not (slope or band < 0):
                break
        start = max(level - variance / 2 / slope, 0) if slope else 0.0
        out[n, 0], out[n, 1], out[n, 2] = variance - slope * (level - start), slope, start
