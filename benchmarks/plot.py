"""Draw quality against speed from `results.json`, which `papers.py` and `speed.py` write."""

import json

import matplotlib.pyplot as plt
from protocol import RESULTS, ROOT

PUBLISHED = {"FSRCNN": 29.43, "ECBSR-M4C16": 29.53, "ECBSR-M4C32": 29.78}
UNTIMED = {"A+": 29.13}

results = json.loads(RESULTS.read_text())
quality, speed = results["Set14"], results["MP/s"]
quality["scipy.ndimage.zoom"] = quality.pop("bicubic")
figure, axes = plt.subplots(figsize=(7, 4.4), layout="constrained")
for scores, label, style in [
    (quality, "quality and speed measured (zoom at bicubic's quality)", {"color": "C0"}),
    (PUBLISHED, "quality published, speed measured", {"facecolor": "none", "edgecolor": "C1"}),
]:
    axes.scatter([speed[name] for name in scores], list(scores.values()), label=label, **style)
    for name, score in scores.items():
        axes.annotate(
            name,
            (speed[name], score),
            {"FSRCNN": (0, -13), "anr-cascade": (0, -13), "anr-tree": (0, -13)}.get(name, (0, 6)),
            textcoords="offset points",
            ha="center",
        )
for name, score in UNTIMED.items():
    axes.axhline(score, color="0.6", linestyle=":", linewidth=1)
    axes.annotate(
        f"{name}, published",
        (0.99, score),
        xycoords=("axes fraction", "data"),
        ha="right",
        va="bottom",
        color="0.4",
    )
axes.set(
    xscale="log", xlabel="Output megapixels a second, x3, two threads", ylabel="Set14 PSNR (dB)"
)
axes.margins(0.1)
axes.legend(loc="lower left", bbox_to_anchor=(0, 0.2), fontsize=8)
figure.savefig(ROOT / "docs" / "quality-speed.png", dpi=110)
