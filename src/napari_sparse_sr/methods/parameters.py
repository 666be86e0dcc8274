"""Each method's parameters. The panel and the command line build their fields from these."""

from dataclasses import dataclass

from .base import Parameters, parameter

_CODES = 0, 8, 12, 16, 24, 32


@dataclass(frozen=True)
class OmpParameters(Parameters):
    """Zhang and Xie's sparse dictionary, with the paper's sizes."""

    module = "omp"

    atoms: int = parameter(1000, "Atoms in the dictionary.", 8, 4096)
    patches: int = parameter(130_000, "Training patches.", 100, 2_000_000)
    patch_size: int = parameter(3, "A patch's side, in input pixels.", choices=(3, 5))
    sparsity: int = parameter(3, "Atoms that code a patch (t).", 1, 32)
    atom_sparsity: int = parameter(16, "Cosines that make an atom (p).", 1, 64)
    iterations: int = parameter(40, "Passes of K-SVD.", 1, 1000)


@dataclass(frozen=True)
class AnrParameters(OmpParameters):
    """The same dictionary, with a regression for each atom."""

    module = "anr"

    neighbours: int = parameter(20, "Atoms in each regression; all of them gives Eq. 11.", 1, 4096)
    ridge: float = parameter(0.01, "The regression's penalty (lambda).", 1e-6, 100)


@dataclass(frozen=True)
class GcscParameters(Parameters):
    """Lu et al.'s geometry-constrained sparse coding, with the paper's sizes and weights."""

    module = "gcsc"

    atoms: int = parameter(1024, "Atoms in the dictionary.", 8, 2048)
    patches: int = parameter(50_000, "Training patches.", 100, 500_000)
    penalty: float = parameter(0.1, "Weight of sparsity (lambda).", 0.001, 10)
    alpha: float = parameter(0.2, "Weight of non-local self-similarity; 0 turns it off.", 0, 10)
    beta: float = parameter(0.02, "Weight of the atoms' graph; 0 turns it off.", 0, 10)
    neighbours: int = parameter(5, "Neighbours in both graphs (K).", 1, 32)
    bandwidth: float = parameter(1.0, "Width of the similarity weights (h).", 0.001, 1000)
    iterations: int = parameter(10, "Passes of coding and dictionary update.", 1, 1000)
    overlap: int = parameter(2, "Input pixels that adjacent patches share.", choices=(0, 1, 2))
    target: str = parameter(
        "residual",
        "What atoms predict: the truth less bicubic, or less the patch's mean.",
        choices=("residual", "mean-removed"),
    )
    bounded: bool = parameter(
        False, "Hold the high-resolution atoms to unit length, as in the paper."
    )


@dataclass(frozen=True)
class TreeParameters(Parameters):
    """A few stages of anchored regression, in which each pixel takes its nearest anchor."""

    module = "tree"

    roots: int = parameter(8, "Anchors in a stage; each stands for eight, by symmetry.", 1, 256)
    features: int = parameter(16, "Features that a regression reads.", choices=(16, 32))
    codes: int = parameter(0, "Values that it gives; 0 is three quarters as many.", choices=_CODES)
    stages: int = parameter(3, "Regressions in sequence, each reading the one before.", 1, 8)
    reach: int = parameter(
        1, "The first stage reads this many pixels, and one more, each way.", 1, 4
    )
    blend: float = parameter(0.0, "How far below the nearest anchor others still count.", 0, 0.5)
    steps: int = parameter(14_000, "Training batches; fewer are used on little data.", 1, 1_000_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "codes", self.codes or self.features * 3 // 4)
        if self.codes > self.features:
            raise ValueError(
                f"codes is {self.codes}. Give no more than the {self.features} features."
            )


@dataclass(frozen=True)
class CascadeParameters(TreeParameters):
    """More and wider stages, which blend the regressions of anchors that are nearly the nearest."""

    roots: int = parameter(16, "Anchors in a stage; each stands for eight, by symmetry.", 1, 256)
    features: int = parameter(32, "Features that a regression reads.", choices=(16, 32))
    stages: int = parameter(5, "Regressions in sequence, each reading the one before.", 1, 8)
    blend: float = parameter(0.08, "How far below the nearest anchor others still count.", 0, 0.5)
    steps: int = parameter(22_000, "Training batches; fewer are used on little data.", 1, 1_000_000)
