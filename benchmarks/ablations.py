"""Lu et al.'s four variants, trained on T91 and scored on Lu10 at x3.

Each is run with this project's defaults and with the paper's own settings. Give a number of
threads, or all cores are used.
"""

import sys
from unittest.mock import patch

from protocol import PAPERS, keep, paper_scores, paper_set, table

import napari_sparse_sr as sr
from napari_sparse_sr.sparse import geometric
from napari_sparse_sr.sparse.codes import largest_correlation
from napari_sparse_sr.training import gcsc

VARIANTS = {"SC-NLSS-Graph": (0.2, 0.02), "SC-NLSS": (0.2, 0), "SC-Graph": (0, 0.02), "SC": (0, 0)}
SETTINGS = {
    "Defaults": {},
    "The paper's": {"overlap": 1, "target": "mean-removed", "bounded": True},
}


def once(module, name):
    """While this is active, a function gives its first result again in place of working."""
    function, results = getattr(module, name), []

    def remembered(*arguments):
        if not results:
            results.append(function(*arguments))
        return results[0]

    return patch.object(module, name, remembered)


def variant(name, images, threads):
    """A row of the table. Both settings have the same low-resolution dictionary and codes."""
    (alpha, beta), row = VARIANTS[name], [name]
    options = {"method": "gcsc", "optics": PAPERS, "alpha": alpha, "beta": beta, "threads": threads}
    with once(gcsc, "_learn_low"):
        for changes in SETTINGS.values():
            model = sr.train(images, 3, **options, **changes)
            psnr, ssim, _ = paper_scores(paper_set("Lu10"), 3, model).mean(axis=0)
            row.append(f"{psnr:.3f} / {ssim:.4f}")
            if alpha and beta and not changes:
                keep("Set14", {"gcsc": paper_scores(paper_set("Set14"), 3, model)[:, 0].mean()})
    row.append(f"{largest_correlation(model.arrays['low_atoms']):.3f}")
    print(*row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    t91, count = list(paper_set("T91").values()), int(sys.argv[1]) if sys.argv[1:] else None
    # All variants draw the same patches, so they have the same clusters and the same graph.
    with once(gcsc, "cluster_centres"), once(geometric, "self_similarity"):
        rows = [variant(name, t91, count) for name in VARIANTS]
    table(["Lu10", *(f"{name}: dB / SSIM" for name in SETTINGS), "Largest atom correlation"], *rows)
