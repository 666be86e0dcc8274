"""Reading real low- and high-resolution pairs side by side."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.work import Work
from .examples import Sheet
from .sheets import Source, filled, make_sheet, read_planes, sample_windows, shares, spread


def check_pairs(lows: Sequence[Source], fines: Sequence[Source], scale: int) -> None:
    """Refuse pairs whose counts or shapes do not agree."""
    if len(lows) != len(fines):
        raise ValueError(
            f"There are {len(lows)} low- and {len(fines)} high-resolution images. "
            "Give them in pairs."
        )
    for number, (low, fine) in enumerate(zip(lows, fines, strict=True), 1):
        factors = low.axes.factors(len(low.data.shape), scale)
        wanted = tuple(size * factor for size, factor in zip(low.data.shape, factors, strict=True))
        given = tuple(fine.data.shape)
        if len(given) != len(wanted) or any(
            not 0 <= g - w < f for g, w, f in zip(given, wanted, factors, strict=True)
        ):
            raise ValueError(
                f"Pair {number} does not match: at scale {scale} the high-resolution shape must be "
                f"{wanted}, not {given}. Crop both to the same field."
            )


def read_pairs(
    low: Source, fine: Source, scale: int, budget: float, side: int, work: Work
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Matching windows' planes, each (channels, h, w), with about `budget` fine pixels in all."""
    windows = sample_windows(low, budget / scale**2, side)
    enlarged = [
        tuple(
            slice(p.start * scale, p.stop * scale) if axis in low.axes[:2] else p
            for axis, p in enumerate(window)
        )
        for window in windows
    ]
    return zip(read_planes(low, windows, work), read_planes(fine, enlarged, work), strict=True)


def paired_sheets(
    lows: Sequence[Source], fines: Sequence[Source], scale: int, work: Work
) -> list[Sheet]:
    """Sheets of registered pairs. Windows that show too little to register are left out."""
    from ..imaging.register import Mismatch, match_pair

    check_pairs(lows, fines, scale)
    sheets: list[Sheet] = []
    for number, (low, fine, share) in enumerate(zip(lows, fines, shares(fines), strict=True), 1):
        matched, failures = [], []
        for window in read_pairs(low, fine, scale, share, 768 // scale, work) if share else ():
            for coarse, sharp in zip(*window, strict=True):
                work.check()
                if spread([coarse]) and not np.isnan(sharp).all():
                    try:
                        aligned = match_pair(filled(coarse), filled(sharp), np.isnan(sharp), scale)
                        matched.append(make_sheet(aligned, spread([coarse]), coarse))
                    except Mismatch as error:
                        failures.append(error)
        if len(failures) > 2 * len(matched):
            raise ValueError(
                f"Pair {number} does not match: {failures[0]}. Give two images of the same field, "
                "with no rotation between them."
            )
        sheets += filter(None, matched)
    return sheets
