"""Choosing each pixel's regressor: that of its leaf in a tree, and of its noise."""

from typing import NamedTuple

import numpy as np

from ...simd.arrays import LANES
from ...simd.jit import step
from ...simd.linalg import GROUP, largest, multiply_group
from ...simd.vector import fma, greater_bits, largest_lane, load, lowest_bit, peek, splat, total


class Router(NamedTuple):
    """Chooses a pixel's regressor from its leading features and its noise."""

    roots: np.ndarray  # (dimensions, roots padded)
    children: np.ndarray  # (roots, dimensions, 16)
    edges: np.ndarray  # (16,): between bins, of feature energy over noise variance; then infinity
    slots: np.ndarray  # (bins, leaves): the regressor of each; the last bin is for no noise


class Choices(NamedTuple):
    """A list of patches to add: each one's pixel in a row, its regressor and its weight."""

    pixels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray

    @classmethod
    def blank(cls, room: int) -> "Choices":
        """Room for so many."""
        return cls(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.float32))


@step
def note(choices: Choices, count: int, x: int, slot: int, weight: float) -> int:
    """Add an entry to a list of `count`, and return the new count."""
    choices.pixels[count], choices.slots[count], choices.weights[count] = x, slot, weight
    return count + 1


@step
def child_scores(features: np.ndarray, children: np.ndarray, root: int) -> object:
    """The correlations of a feature vector with a root's 16 children."""
    even = odd = splat(0)
    for k in range(0, children.shape[1], 2):
        at = (root * children.shape[1] + k) * LANES
        even = fma(splat(peek(features, k)), load(children, at), even)
        odd = fma(splat(peek(features, k + 1)), load(children, at + LANES), odd)
    return even + odd


@step
def noise_ratio(features: np.ndarray, inverse_noise: float) -> float:
    """The leading features' energy over the noise's variance."""
    leading = load(features, 0) * splat(inverse_noise)
    return total(leading * leading)


@step
def noise_bin(ratio: float, edges: np.ndarray) -> int:
    """The bin of such a ratio."""
    return lowest_bit(~greater_bits(splat(ratio), load(edges, 0)))


@step
def choose_row(
    features: np.ndarray,
    inverse_noise: np.ndarray,
    router: Router,
    scores: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Each pixel's regressor. A level is done for the whole row, so that pixels overlap in time."""
    clean, leaves = len(router.slots) - 1, router.slots.shape[1]
    for x in range(0, len(slots), GROUP):
        multiply_group(features, x, router.roots, scores)
        for member in range(GROUP):
            slots[x + member] = largest(scores[member])
    for x in range(len(slots)):
        child = largest_lane(child_scores(features[x], router.children, slots[x]))
        slots[x] = slots[x] * LANES + child
    for x in range(len(slots)):
        found = clean
        if clean and x < len(inverse_noise):
            found = noise_bin(noise_ratio(features[x], inverse_noise[x]), router.edges)
        slots[x] = peek(router.slots, found * leaves + slots[x])
