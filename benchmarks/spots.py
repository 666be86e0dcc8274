"""What enlarging by 2 does to the peak, flux, width and position of spots in noise."""

import itertools

import numpy as np
from protocol import table

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic

RATIOS = (2, 3, 5, 10, 20, 50)  # of a spot's peak to the noise's standard deviation
WIDTHS = (0.5, 1.0, 1.5, 2.0)  # a spot's sigma, in input pixels
SCALE, CELL, ACROSS = 2, 20, 12  # each spot has a cell of input pixels to itself
BACKGROUND, NOISE = 200, 10
MEASURES = ("Peak", "Flux", "Width", "Position")


class Field:
    """Gaussian spots at random places within their pixels."""

    def __init__(self, ratio, width):
        self.width, rng = width, np.random.default_rng([ratio, int(10 * width)])
        places = (np.arange(CELL * SCALE) + 0.5) / SCALE - CELL / 2
        centres = rng.uniform(-0.5, 0.5, (2, ACROSS, 1, ACROSS, 1))
        self.y, self.x = places[:, None, None] - centres[0], places - centres[1]
        self.squares = self.y**2 + self.x**2
        self.shape = np.exp(-self.squares / (2 * width**2))
        self.truth = BACKGROUND + ratio * NOISE * self.shape.reshape(ACROSS * CELL * SCALE, -1)
        low = self.truth.reshape(ACROSS * CELL, SCALE, -1, SCALE).mean(axis=(1, 3))
        noise = rng.normal(0, NOISE, low.shape)
        # Opposite noises cancel in every mean, but for what a method does with them.
        self.recordings = np.float32([low + noise, low - noise])

    def _statistics(self, results):
        spots = results.reshape(-1, *self.shape.shape) - np.float64(BACKGROUND)

        def total(weights):
            return (spots * weights).sum(axis=(2, 4))

        nearest = self.squares == self.squares.min(axis=(1, 3), keepdims=True)
        flux, weighted = (
            total(self.squares <= (3 * self.width + 1.5) ** 2),
            total(self.shape).mean(),
        )
        # Under a Gaussian window the inverse variances of spot and window add.
        narrowed = total(self.shape * self.squares).mean() / weighted / 2
        width = (1 / narrowed - 1 / self.width**2) ** -0.5
        shifts = [total(self.shape * axis) / weighted for axis in (self.y, self.x)]
        shifts = np.array(shifts) * width**2 / narrowed
        return total(nearest).mean(), flux.mean(), width, shifts

    def measure(self, enlarge):
        """Mean peak, flux and width as shares of the truth's, and the error of position."""
        *found, shifts = self._statistics(np.array([enlarge(low) for low in self.recordings]))
        *true, offsets = self._statistics(self.truth)
        return np.array([*np.divide(found, true), np.hypot(*(shifts - offsets)).mean()])


def spot_tables(methods):
    """The default method's table for the manual, and how far each method is behind bicubic."""
    rows, worst = [], {name: np.full(len(MEASURES), -np.inf) for name in methods}
    for width, ratio in itertools.product(WIDTHS, RATIOS):
        field = Field(ratio, width)
        plain = field.measure(lambda low: bicubic(low, SCALE))
        for name in methods:
            ours = field.measure(lambda low, name=name: sr.upscale(low, SCALE, method=name))
            behind = np.abs(ours - [1, 1, 1, 0]) - np.abs(plain - [1, 1, 1, 0])
            worst[name] = np.maximum(worst[name], behind)
            if name == "anr-tree" and width != 1.5 and ratio in (2, 5, 10, 50):
                cleaned = field.measure(lambda low: sr.upscale(low, SCALE, denoise=True))
                shares = (f"{a:.0%} ({b:.0%})" for a, b in zip(ours[:3], plain, strict=False))
                position = f"{ours[3]:.2f} ({plain[3]:.2f})"
                rows.append([width, ratio, *shares, position, *map("{:.0%}".format, cleaned[:2])])
    if rows:
        table(["Sigma", "Peak / noise", *MEASURES, "Peak, denoised", "Flux, denoised"], *rows)
    table(
        ["Most that it is further from the truth than bicubic", *MEASURES],
        *(
            [f"`{name}`", *map("{:+.1%}".format, behind[:3]), f"{behind[3]:+.3f} pixels"]
            for name, behind in worst.items()
        ),
    )
