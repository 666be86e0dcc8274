"""Reading the noise's spectrum from 8x8 blocks.

The quiet blocks are chosen by their neighbours, so the choice does not bias their power. Even they
hold some scene. So their mean power, and that of busier blocks, is fitted as one mixture of noise
spectra, which level off at low frequencies, plus a mixture each of scene spectra, which go on
rising. The noise counts as correlated only as far as white noise explains the blocks worse, and as
far as it is most of what they hold.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..imaging.noise import FREQUENCIES, Noise, lagging_power
from ..simd.arrays import LANES, aligned_zeros, padded
from ..simd.jit import kernel, step
from ..simd.linalg import add_scaled, clear, dot
from ..simd.vector import load, splat, store
from .blocks import CEILING, ORDERS, SIDE, SPAN, WEIGHT, Blocks, leakage

_FEWEST, _QUIET = 40, 0.12  # blocks, and the share of all, that make up the quiet ones
_COARSE = (ORDERS > 0) & (ORDERS <= 5)  # the cosines in which a scene shows most
_ITERATIONS = 80
_COMMON = 1.0  # radians a pixel, up to which all planes of a stack have one spectrum
_WEAK = 0.03  # of the mean power; differences below this do not matter
_DEPARTURES = 0.15, 0.3  # in logarithms, over which a plane's own spectrum takes over
_LOWEST = (ORDERS > 0) & (ORDERS <= 2)
# An even texture could pass for noise. So the mixture is believed only as three things rise from
# the first of their numbers to the second: white noise's misfit over the mixture's; the share of
# the lowest cosines that it explains; and the pixels' kurtosis, which is lower among edges.
_MISFITS, _SHARES, _KURTOSES = (1.3, 1.5), (0.73, 0.85), (2.05, 2.25)
_WORTH, _MOST_WORTH = 16, 0.35  # a much better fit makes up for this much of the share


class _Atoms(NamedTuple):
    """The spectra that are mixed. The first noise is white."""

    noises: np.ndarray  # (noises, 8, 8), as `Noise.power` is
    in_blocks: np.ndarray  # (noises + scenes, 64): the mean squares of a block's coefficients


def _noise_powers(frequencies: np.ndarray) -> np.ndarray:
    """White noise, and noise that lags, rings, is interpolated or is cut off."""

    def blurred(width: float) -> np.ndarray:
        return np.exp(-np.square(width * np.array([frequencies, 2 * np.pi - frequencies]))).sum(0)

    white = np.ones_like(frequencies)
    moved = [1 - np.sin(frequencies / 2) ** order for order in (2, 8)]
    along_one = [*moved, blurred(0.8), *(lagging_power(r, frequencies) for r in (-0.25, 0.3, 0.6))]
    pairs = [(one, one) for one in (white, *moved, *map(blurred, (0.5, 0.7, 0.9)))]
    pairs += [pair for one in along_one for pair in ((one, white), (white, one))]
    radii = np.hypot(frequencies[:, None], frequencies)
    cut_off = [1 / (1 + (radii / edge) ** 8) for edge in (1.3, 1.7, 2.2)]
    powers = np.array([*(np.outer(*pair) for pair in pairs), *cut_off])
    return powers / powers.mean(axis=(1, 2), keepdims=True)


def _scene_powers(frequencies: np.ndarray) -> np.ndarray:
    """Power laws through several blurs, and a wide blur alone; round, and stretched either way."""
    down, across = frequencies[:, None] ** 2, frequencies**2
    powers = [(down + across) ** -0.65]
    powers += [(down + across + knee**2) ** -slope for knee, slope in ((0.5, 1), (0.7, 2))]
    for squares in (down + across, 0.3 * down + 3.3 * across, 3.3 * down + 0.3 * across):
        powers += [np.exp(-(width**2) * squares) / squares for width in (0, 0.35, 0.7, 1.2)]
        powers += [squares**-2, np.exp(-(1.5**2) * squares)]
    return np.array(powers)


@cache
def _atoms() -> _Atoms:
    fine = (np.arange(32) + 0.5) * (math.pi / 32)
    noises, scenes = (
        (leakage(fine) @ powers(fine) @ leakage(fine).T).reshape(-1, SIDE**2)
        for powers in (_noise_powers, _scene_powers)
    )
    scenes /= scenes[:, 1:].mean(axis=1, keepdims=True)
    return _Atoms(
        _noise_powers(FREQUENCIES), padded(np.concatenate([noises, scenes]) * (ORDERS > 0))
    )


class _Groups(NamedTuple):
    """What one plane's blocks hold."""

    powers: np.ndarray  # (2, 64): mean squared coefficients of quiet and usual blocks, in any unit
    quiet: np.ndarray  # the pixels of the quiet ones


def estimate_spectrum(blocks: Blocks) -> tuple[float, ...]:
    """The `Noise.spectrum` of blocks whose table has shape (planes, windows, down, across, ...)."""
    if not (each := [*filter(None, map(_groups, map(blocks.plane, range(len(blocks.table)))))]):
        return ()
    groups, (atoms, in_blocks) = np.mean([one.powers for one in each], axis=0), _atoms()
    (white, poor), (amounts, misfit) = (_fit(groups, len(atoms), used) for used in (1, len(atoms)))
    if poor <= _MISFITS[0] * misfit:
        return ()
    fitted = amounts @ in_blocks[: len(atoms)]
    share = fitted[_LOWEST].sum() / groups[0, _LOWEST].sum()
    share += min(_WORTH * (poor - _MISFITS[0] * misfit), _MOST_WORTH)
    kurtosis = _kurtosis(np.concatenate([one.quiet for one in each]))
    signs = (poor / misfit, _MISFITS), (share, _SHARES), (kurtosis, _KURTOSES)
    trust = math.prod(np.interp(sign, ends, (0, 1)) for sign, ends in signs)
    if not trust:
        return ()
    # No mixture has every shape. So the quiet blocks themselves count, within twice or half of it.
    rest = groups[0, 1:] / fitted[1:]
    rest = np.append(rest[[0, SIDE - 1]].mean(), rest).reshape(SIDE, SIDE)
    power = np.tensordot(amounts, atoms, 1) * rest.clip(1 / 2, 2)
    return Noise().with_power((power / white[0]) ** trust).spectrum


def own_power(plane: Blocks, noise: Noise) -> np.ndarray | None:
    """What multiplies the power of a stack's correlated noise in one plane; `None` if nothing does.

    Planes that were moved by different parts of a pixel have lost different shares of their finest
    noise. Their coarse noise is the same, and a single plane shows that poorly.
    """
    if (groups := _groups(plane)) is None:
        return None
    atoms, radii = _atoms().noises, np.hypot(FREQUENCIES[:, None], FREQUENCIES)
    own = Noise().with_power(np.tensordot(_fit(groups.powers, len(atoms), len(atoms))[0], atoms, 1))
    changes = np.log((own.power + _WEAK) / (noise.power + _WEAK))
    changes = (changes - changes[np.abs(radii - _COMMON) < 0.3].mean()) * (radii > _COMMON)
    trust = np.interp(np.sqrt(np.mean(changes**2)), _DEPARTURES, (0, 1))
    return np.exp(trust * changes) if trust else None


def _kurtosis(pixels: np.ndarray) -> float:
    """The mean over blocks, each up to a little under a Gaussian's 3, so that none outweighs."""
    squares = np.square(pixels - pixels.mean(axis=1, keepdims=True))
    return float(np.minimum(np.square(squares).mean(1) / squares.mean(1) ** 2, 2.6).mean())


def _groups(blocks: Blocks) -> _Groups | None:
    """The groups of one plane's blocks; `None` if too few are of use."""
    table, count = blocks.table, blocks.table[..., 0].size
    scales, own, around = np.zeros((3, count))
    _rate(table, blocks.powers, padded(_COARSE / _COARSE.sum()), scales, own, around)
    if len(usable := np.flatnonzero(around < np.inf)) < _FEWEST:
        return None
    usable = usable[np.argsort(around[usable])]
    ranks, quiet = np.linspace(0, 1, len(usable)), max(_QUIET, _FEWEST / len(usable))
    members = np.array([2 - ranks / (0.65 * quiet), 1 - np.abs(ranks - 0.45) / 0.2]).clip(0, 1)
    # A block that is far busier than its neighbours holds an object of its own.
    members *= np.interp(own[usable] - around[usable], (1, 1.6), (1, 0))
    if members.sum(axis=1).min() < 1:
        return None
    groups = (members * scales[usable]) @ blocks.powers[usable] / members.sum(axis=1)[:, None]
    powers = np.clip(groups / groups[0, _COARSE].mean(), 1e-6, 1e9)
    return _Groups(powers, blocks.shapes[usable[members[0] > 0]])


@kernel
def _rate(
    table: np.ndarray,
    powers: np.ndarray,
    coarse: np.ndarray,
    scales: np.ndarray,
    own: np.ndarray,
    around: np.ndarray,
) -> None:
    """What brings each block's powers to one unit, and how busy it and its neighbours are.

    Those are logarithms of coarse energy. `around` is infinite for a block that is of no use.
    """
    (down, across), rows = table.shape[1:3], table.reshape(-1, table.shape[3])
    ceiling, unit = -1e308, 0.0
    for block in rows:
        ceiling, unit = max(ceiling, block[CEILING]), unit or block[SPAN] * (block[WEIGHT] > 0)
    for at in range(len(rows)):
        if rows[at, WEIGHT] and rows[at, CEILING] != ceiling:
            scales[at] = min(rows[at, SPAN] / unit, 1e100) ** 2
            own[at] = math.log(scales[at] * dot(powers[at], coarse) + 1e-300)
    for at in range(len(rows)):
        y, x = divmod(at % (down * across), across)
        found, sums = -1, -own[at]
        for i in range(max(y - 1, 0), min(y + 2, down)):
            for j in range(max(x - 1, 0), min(x + 2, across)):
                other = at + (i - y) * across + j - x
                found, sums = found + (scales[other] > 0), sums + own[other]
        around[at] = sums / found if scales[at] and found >= 3 else np.inf


def _fit(groups: np.ndarray, noises: int, used: int) -> tuple[np.ndarray, float]:
    """The amounts of the first `used` noises, and the mean Itakura-Saito divergence."""
    atoms, least = _atoms().in_blocks, groups[0, 1:].min()
    amounts = np.full((2, len(atoms)), 0.3 * least, np.float32)
    amounts[:, :noises], amounts[:, :used] = 0, least / used
    found = aligned_zeros(2, 3, SIDE**2)
    _mix(padded(groups), atoms, noises, amounts, found)
    ratios = groups[:, 1:] / found[:, 0, 1:]
    return amounts[0, :used].astype(float), float(np.mean(ratios - np.log(ratios) - 1))


@step
def _compare(power: np.ndarray, atoms: np.ndarray, amounts: np.ndarray, out: np.ndarray) -> None:
    """A mixture's power, and the two parts of the divergence's gradient."""
    clear(out[0])
    for atom in range(len(atoms)):
        if amounts[atom]:
            add_scaled(out[0], amounts[atom], atoms[atom])
    out[0, 0] = 1  # a block's mean takes no part
    for at in range(0, len(power), LANES):
        inverse = splat(1) / load(out[0], at)
        store(out[1], at, load(power, at) * inverse * inverse)
        store(out[2], at, inverse)


@kernel
def _mix(
    groups: np.ndarray, atoms: np.ndarray, noises: int, amounts: np.ndarray, found: np.ndarray
) -> None:
    """Multiplicative updates. The groups share their noise, for which the first counts double."""
    for _ in range(_ITERATIONS):
        for group in range(2):
            _compare(groups[group], atoms, amounts[group], found[group])
        for at in range(len(atoms)):
            if not amounts[0, at]:
                continue
            pulls = dot(atoms[at], found[0, 1]), dot(atoms[at], found[1, 1])
            pushes = dot(atoms[at], found[0, 2]), dot(atoms[at], found[1, 2])
            for group in range(2):
                factor = pulls[group] / pushes[group]
                if at < noises:
                    factor = (2 * pulls[0] + pulls[1]) / (2 * pushes[0] + pushes[1])
                amounts[group, at] = max(amounts[group, at] * factor * math.sqrt(factor), 1e-12)
