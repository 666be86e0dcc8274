"""Train on T91 with default parameters, and score by the papers' protocol.

The trees also get the first photos of CID22. Name parts to run only those: zhang, tree, cascade.
Scores are kept in `results.json`.
"""

import sys

import numpy as np
from protocol import PAPERS, keep, paper_scores, paper_set, peak_memory, table, timed

import napari_sparse_sr as sr

PHOTOS = {"anr-tree": 20, "anr-cascade": 52}


def trained(method, scale=3, **parameters):
    images = list(paper_set("T91").values())
    if method in PHOTOS:
        images += list(paper_set("CID22").values())[: PHOTOS[method]]
    model, seconds = timed(sr.train, images, scale, method=method, optics=PAPERS, **parameters)
    print(
        f"{method} x{scale} {parameters or ''}: "
        f"trained in {seconds:.0f} s, peak so far {peak_memory():.2f} GB"
    )
    sr.upscale(images[0], model=model, noise=0)
    return model


def zhang():
    images, model = paper_set("Set14"), trained("anr")
    scores = np.hstack([paper_scores(images, 3, m) for m in (None, model.as_method("omp"), model)])
    rows = [
        [
            name,
            f"{r[0]:.2f}",
            *(f"{r[at]:.2f} / {r[at + 1]:.3f} / {r[at + 2] * 1000:.0f}" for at in (3, 6)),
        ]
        for name, r in zip([*images, "Mean"], [*scores, scores.mean(axis=0)], strict=True)
    ]
    table(["Set14", "Bicubic", "`omp` dB / SSIM / ms", "`anr` dB / SSIM / ms"], *rows)
    keep(
        "Set14",
        {"bicubic": scores[:, 0].mean(), "omp": scores[:, 3].mean(), "anr": scores[:, 6].mean()},
    )


def ours(method, scales):
    for scale in scales:
        model = trained(method, scale)
        set5, set14 = (
            paper_scores(paper_set(name), scale, model).mean(axis=0) for name in ("Set5", "Set14")
        )
        print(
            f"  Set5 {set5[0]:.3f} / {set5[1]:.4f}, Set14 {set14[0]:.3f} / {set14[1]:.4f}",
            flush=True,
        )
        if scale == 3:
            keep("Set14", {method: set14[0]})


PARTS = {
    "zhang": zhang,
    "tree": lambda: ours("anr-tree", (3, 2, 4)),
    "cascade": lambda: ours("anr-cascade", (3,)),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
