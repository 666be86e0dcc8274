"""Learning how bands relate to a guide, from a bounded sample of the scene itself."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ....core.work import Work, serial_blas
from ....imaging.cells import Pair
from ....imaging.noise import Noise
from ....imaging.optics import NO_BLUR, Optics
from ....imaging.raster import Raster
from ..equations import GuidedModel, GuideFeatures, Relation, Scaling
from ..windows import Overlap
from .comparison import Comparison, View, find_valid
from .filters import choose_smoothing, design_inverse
from .imitation import find_features, imitate
from .optics import (
    PASSBANDS,
    TRIAL_WIDTHS,
    blocks_agree,
    measure,
    measure_again,
    settle_blurs,
    window_margin,
)
from .windows import BandWindow, find_scaling, guide_box, read_guide, read_samples

_STAGE = "Learning from the guide"
_ATTEMPTS = 3  # samples tried before the guide is taken to be unrelated
# Multiples of the guide's measured noise that are tried. Correlated noise is measured too low.
_DENOISINGS = 1, 2, 4, 8, 16
_TRIAL_WINDOWS, _TRIAL_BANDS = 4, 3
_WORTHWHILE = 0.05  # the rise in the fit's score that pays for denoising, or its share if poor
_EXACT = 0.999  # the share explained that leaves no room for noise, and saves the trials


class BandSettings(NamedTuple):
    """The options that apply to one band."""

    guided: bool = True
    optics: Optics = NO_BLUR  # if they state no blur, it is measured
    denoise: bool = False
    noise: Noise | None = None  # measured, unless it is given
    stays: bool = False  # whether the band must not be moved, however far off it is


class _Draft(NamedTuple):
    """A relation before its blur is settled."""

    scaling: Scaling
    optics: Optics  # as stated
    blur: float
    shift: Pair
    passband: np.ndarray
    imitation: np.ndarray
    explained: float  # by the guide's own bands
    fitted: Pair | None  # from `measure_again`, unless the blur is given


def learn(
    overlap: Overlap,
    bands: Any,
    guides: Callable[[int], Sequence[Any]],
    dates: Sequence[tuple[int, ...]],
    each_band: Sequence[BandSettings],
    work: Work,
) -> dict[tuple[int, ...], GuidedModel]:
    """Learn from each date on its own, since each has its own shift and light.

    `guides(n)` gives the guide's arrays less `n` times their measured noise.
    """
    import scipy.fft  # noqa: F401  (any BLAS that scipy brings must be loaded to be limited)

    work.report(0, _STAGE)
    overlap = overlap._replace(
        margin=window_margin(overlap.placement, (one.optics for one in each_band))
    )
    own, models = Work(1, cancel=work.cancel) if dates[1:] else work, []
    with serial_blas():
        for model in work.stream(
            partial(_learn_date, overlap, bands, guides, each_band, own), dates
        ):
            models.append(model)
            work.report(len(models) / len(dates), _STAGE)
    return dict(zip(dates, models, strict=True))


def _learn_date(
    overlap: Overlap,
    bands: Any,
    guides: Callable[[int], Sequence[Any]],
    each_band: Sequence[BandSettings],
    work: Work,
    date: tuple[int, ...],
) -> GuidedModel:
    """Learn from the first sample of a date in which the guide explains anything.

    A guide's noise would be painted into the band, and would pass for the band's blur, since a
    blur hides it. So it is removed first, as far as the guide then explains the bands better.
    """
    samples = read_samples(overlap, bands, guides(0), date, len(each_band), work)
    for windows in islice(samples, _ATTEMPTS if any(one.guided for one in each_band) else 0):
        learner = _Learner.of(overlap, windows, work.part(0, 0.5))
        if not learner or not any(drafts := learner.drafts(each_band)):
            continue
        if not (denoising := learner.choose_denoising(drafts, guides)):
            return GuidedModel(learner.features, learner.relations(drafts, each_band, 0.0))
        windows = learner.windows_with(guides(denoising))
        noise_share = learner.share_removed(windows)
        learner = _Learner.of(overlap, windows, work.part(0.5, 1))
        if learner and any(drafts := learner.drafts(each_band)):
            return GuidedModel(
                learner.features, learner.relations(drafts, each_band, noise_share), denoising
            )
    return GuidedModel(None, (None,) * len(each_band))


class _Learner:
    """Fits each band's relation to the guide in one sample of windows."""

    def __init__(
        self,
        overlap: Overlap,
        windows: list[BandWindow],
        used: dict[int, Scaling],
        work: Work,
        features: GuideFeatures | None = None,
    ) -> None:
        self.overlap, self.windows, self.used, self.work = overlap, windows, used, work
        self.guides = [
            overlap.guide.window(raw.pick([*used]), [*used.values()], guide_box(overlap, box))
            for _, box, _, raw in windows
        ]
        self.features = features or find_features(used, self.guides)

    @classmethod
    def of(cls, overlap: Overlap, windows: list[BandWindow], work: Work) -> "_Learner | None":
        """A learner for the guide's bands that vary in the windows; `None` if there are none."""
        raws = [window.guide for window in windows]
        found = {plane: find_scaling(raws, plane) for plane in range(len(raws[0].values))}
        used = {plane: scaling for plane, scaling in found.items() if scaling}
        return cls(overlap, windows, used, work) if used else None

    def windows_with(self, guides: Sequence[Any], count: int | None = None) -> list[BandWindow]:
        """The first `count` windows, or all, with the guide read from other arrays."""

        def reread(window: BandWindow) -> BandWindow:
            return window._replace(guide=read_guide(self.overlap, guides, window.frame, window.box))

        return self.work.map(reread, self.windows[:count])

    def _with(self, windows: list[BandWindow]) -> "_Learner":
        """A learner for other windows, with the guide scaled and mixed as it is here."""
        return _Learner(self.overlap, windows, self.used, self.work, self.features)

    def share_removed(self, denoised: list[BandWindow]) -> float:
        """The share of the guide's finest detail that the same windows, denoised, have lost."""
        before, after = (
            sum(np.square(np.diff(guide.values.clip(-10, 10), 2)).sum() for guide, _ in one.guides)
            for one in (self, self._with(denoised))
        )
        return float(np.clip(1 - after / (before + 1e-30), 0, 1))

    def choose_denoising(
        self, drafts: Sequence[_Draft | None], guides: Callable[[int], Sequence[Any]]
    ) -> int:
        """Raise the guide's denoising for as long as the bands that it fits best fit better."""
        related = [(plane, one) for plane, one in enumerate(drafts) if one]
        related = sorted(related, key=lambda pair: -pair[1].explained)[:_TRIAL_BANDS]

        def score(windows: list[BandWindow]) -> float:
            trial = self._with(windows)
            return statistics.fmean(
                max(
                    comparison.fit(PASSBANDS[2], share * one.blur, one.shift).score
                    for share in TRIAL_WIDTHS
                )
                for plane, one in related
                for comparison in [trial._compare(plane, one.scaling, one.optics)]
            )

        if related[0][1].explained > _EXACT:
            return 0
        chosen, first = 0, (best := score(self.windows[:_TRIAL_WINDOWS]))
        for denoising in _DENOISINGS:
            if (found := score(self.windows_with(guides(denoising), _TRIAL_WINDOWS))) <= best:
                break
            chosen, best = denoising, found
        return chosen if best > first + _WORTHWHILE * min(first, 1) else 0

    def drafts(self, each_band: Sequence[BandSettings]) -> list[_Draft | None]:
        """Measure each band on its own."""
        work, planes, drafts = self.work, range(len(each_band)), []
        for draft in work.stream(lambda plane: self._draft(plane, each_band[plane]), planes):
            drafts.append(draft)
            work.report(0.9 * len(drafts) / len(each_band), _STAGE)
        return drafts

    def relations(
        self, drafts: Sequence[_Draft | None], each_band: Sequence[BandSettings], noise_share: float
    ) -> tuple[Relation | None, ...]:
        """Each band's relation, with the blurs settled together."""
        fitted = {plane: one.fitted for plane, one in enumerate(drafts) if one and one.fitted}
        factor = max(self.overlap.placement.factors)
        blurs = dict(zip(fitted, settle_blurs([*fitted.values()], factor), strict=True))

        def finish(plane: int) -> Relation | None:
            draft = drafts[plane]
            return draft and self._finish(
                plane, draft, blurs.get(plane, draft.blur), each_band[plane], noise_share
            )

        return tuple(self.work.map(finish, range(len(drafts))))

    def _compare(
        self, plane: int, scaling: Scaling, optics: Optics, imitation: np.ndarray | None = None
    ) -> Comparison:
        """A band against the guide's regressors, after its imitation if there is one yet."""
        views = []
        for (_, box, raw, _), (guide, guide_gaps) in zip(self.windows, self.guides, strict=True):
            band, gaps = self.overlap.bands.window(
                raw.pick([plane]), [scaling], box.grow(self.overlap.margin)
            )
            regressors = self.features.regressors(guide)
            if imitation is not None:
                first = self.features.sums(guide, imitation[None]).values
                regressors = Raster(np.vstack([first, regressors.values]), guide.box)
            views.append(
                View(box, band, regressors, find_valid(box, gaps, guide_gaps, self.overlap))
            )
        return Comparison(views, self.overlap.placement, optics, self.work)

    def _draft(self, plane: int, settings: BandSettings) -> _Draft | None:
        scaling = find_scaling([window.bands for window in self.windows], plane)
        if scaling is None or not settings.guided:
            return None
        comparison = self._compare(plane, scaling, settings.optics)
        if (measured := measure(comparison)) is None:
            return None
        guides, fitted = [guide for guide, _ in self.guides], None
        imitation = imitate(comparison, self.features, guides, *measured)
        if not settings.optics.width:
            fitted = measure_again(
                self._compare(plane, scaling, settings.optics, imitation), *measured
            )
        blur, shift, passband = measured
        explained = comparison.fit(passband, blur, shift).explained
        return _Draft(scaling, settings.optics, blur, shift, passband, imitation, explained, fitted)

    def _finish(
        self, plane: int, draft: _Draft, blur: float, settings: BandSettings, noise_share: float
    ) -> Relation:
        scaling, optics, _, shift, passband, imitation, *_ = draft
        comparison = self._compare(plane, scaling, optics, imitation)
        fit = comparison.fit(passband, draft.blur, shift)
        noise = (
            None if settings.noise is None else settings.noise.at(scaling.centre) / scaling.spread
        )
        return Relation(
            scaling,
            comparison.optics_of(blur),
            shift,
            imitation,
            passband,
            inverse=design_inverse(comparison, blur, shift, passband, settings.denoise, noise),
            smoothing=choose_smoothing(comparison, blur, fit.typical),
            explained=fit.explained,
            noise_share=noise_share,
            usual_energy=comparison.usual_energy(passband, fit),
            moved=Relation.is_far(shift)
            and not settings.stays
            and blocks_agree(comparison, draft.blur, shift, passband),
        )
