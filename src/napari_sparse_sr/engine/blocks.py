"""Cutting a block of pixels in memory into tiles, and running them on threads."""

import itertools
from dataclasses import replace

import numpy as np

from ..core.axes import spans
from ..core.box import Box
from ..core.work import Work
from ..methods.model import Model
from .tile import Recipe, enlarge_tile

_SMALLEST_SHARE = 48 * 48  # input pixels that are worth a thread


def _even_spans(start: int, stop: int, count: int) -> list[slice]:
    return spans(start, stop, -(-(stop - start) // count))


def _plan(
    model: Model, recipe: Recipe, shape: tuple[int, ...], box: Box, threads: int
) -> list[list[slice]]:
    """Spans of frames, rows and columns, for planes of the given (..., frames, colours) shape."""
    (height, width), side, frames = box.shape, recipe.tile or model.enlarger.tile, shape[-2]
    if recipe.tile:
        return [
            spans(0, frames, 1),
            spans(box.top, box.bottom, side),
            spans(box.left, box.right, side),
        ]
    stacks = int(np.prod(shape[:-2]))
    across = -(-width // side)
    down = -(-height * width // (across * side * side))
    batches = -(-frames // max(side * side // ((height + 16) * (width + 16)), 1))
    # Equal tiles, as many as divide among the threads, so that none is left to finish alone.
    for _ in range(threads):
        count = stacks * batches * down * across
        if count % threads == 0 or count > 8 * threads:
            break
        if batches < frames:
            batches += 1
        elif height * width >= _SMALLEST_SHARE * across * (down + 1):
            down += 1
    return [
        _even_spans(0, frames, batches),
        _even_spans(box.top, box.bottom, down),
        _even_spans(box.left, box.right, across),
    ]


def enlarge_block(
    model: Model,
    recipe: Recipe,
    block: np.ndarray,
    held: Box,
    box: Box,
    first_channel: int,
    work: Work,
) -> np.ndarray:
    """Enlarge `box` of a block, in the source's axis order, that holds `held` of each plane."""
    axes, scale = recipe.axes, model.scale
    shape = list(block.shape)
    shape[axes.rows], shape[axes.columns] = (size * scale for size in box.shape)
    result = np.empty(shape, recipe.dtype)
    planes, out = axes.planes(block), axes.planes(result)
    stacks = np.ndindex(planes.shape[:-4])
    tiles = list(
        itertools.product(stacks, *_plan(model, recipe, planes.shape[:-2], box, work.threads))
    )
    inner = Work(1, cancel=work.cancel)

    def run(tile: tuple) -> None:
        stack, frames, rows, columns = tile
        part = Box(rows.start, columns.start, rows.stop, columns.stop)
        noise = recipe.noise[first_channel + stack[0]]
        target = part.of(out[stack][frames], box, scale)
        enlarge_tile(model, recipe, noise, planes[stack][frames], held, part, target, inner)

    for done, _ in enumerate(
        replace(work, threads=min(work.threads, len(tiles))).stream(run, tiles), 1
    ):
        work.report(done / len(tiles), "Enlarging")
    if not isinstance(block, np.ma.MaskedArray):
        return result
    mask = np.empty(shape, bool)
    coarse = box.of(np.ma.getmaskarray(planes), held)
    for row in range(scale):
        for column in range(scale):
            axes.planes(mask)[..., row::scale, column::scale] = coarse
    return np.ma.MaskedArray(
        result, mask, fill_value=block.fill_value if block.dtype == result.dtype else None
    )
