"""Sharpening with a guide: `quality` beside peers, `spoiled` guides, `speed`, and a whole `tile`.

Scoring blurs the bands and the guide by a Gaussian of 0.4 coarse pixels, bins both by the scale,
and compares the sharpened bands with the real ones, leaving out 8 pixels at each border. We are not
told the blur; MTF-GLP is. `tile` needs about 4 GB of temporary space and several minutes. A number
after it gives the bands' side in place of 5,490.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rasterio
from large_files import MEASURED
from protocol import DATA, fastest, table, timed
from scipy import ndimage, optimize

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.core.work import Work
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.tasks.options import Options

BLUR, BORDER = 0.4, 8
SCENES = {
    "Malmö": ("s2_dsen2/malmo_20m.tif", "s2_dsen2/malmo_10m.tif", 2),
    "Shark Bay": ("s2_dsen2/sharkbay_20m.tif", "s2_dsen2/sharkbay_10m.tif", 2),
    "WorldView-2": ("vhr_pan/worldview2_ms.tif", "vhr_pan/worldview2_pan.tif", 4),
    "Landsat 8": (
        "landsat_pan/l8_041027_20150604_ms30m.tif",
        "landsat_pan/l8_041027_20150604_pan15m.tif",
        2,
    ),
}


def load(name):
    pixels = np.asarray(sr.open_image(DATA / "multiband" / name).data)
    return pixels.reshape(-1, *pixels.shape[-2:])


def shrink(planes, scale):
    return Recorder(sr.Optics(psf_sigma=BLUR), scale)(np.float64(planes))


def reduced(name):
    """The truth, the bands and the guide one level down, the scale, and the pixels to score."""
    bands, guide, scale = SCENES[name]
    truth, guide = np.float64(load(bands)), np.float64(load(guide))
    if name == "Landsat 8":  # its pan pixels straddle the bands', and fill borders the scene
        pan = ndimage.correlate(guide, np.outer([1, 2, 1], [1, 2, 1])[None] / 16)
        guide = ndimage.gaussian_filter(pan, (0, BLUR * 2, BLUR * 2))[:, ::2, ::2]
        box = np.s_[:, 48:576, 48:576]
        truth, guide = truth[box], guide[box]
        assert truth.all()
    else:
        guide = shrink(guide, scale)
    return truth, shrink(truth, scale), guide, scale


def ours(bands, guide):
    return sr.upscale(bands, guide=guide)


def mtf_glp(bands, guide, scale):
    """Aiazzi et al.'s pyramid, with each band's detail regressed on that of all the guides."""
    shrunk = shrink(guide, scale)
    own, theirs = (
        (one - ndimage.gaussian_filter(one, (0, 0.8, 0.8))).reshape(len(one), -1).T
        for one in (bands, shrunk)
    )
    gains = np.linalg.lstsq(theirs, own)[0]
    return bicubic(bands, scale) + np.tensordot(gains.T, guide - bicubic(shrunk, scale), 1)


def write_raster(path, pixels, size, **profile):
    grid = rasterio.Affine(size, 0, 5e5, 0, -size, 5e6)
    shape = pixels.shape[::-1]
    with rasterio.open(
        path, "w", "GTiff", *shape, "EPSG:32633", grid, pixels.dtype, **profile
    ) as f:
        f.write(pixels)


def gdal_brovey(bands, guide, scale):
    """GDAL's weighted Brovey, on the guides' mean, with the weights that fit that best."""
    pan = guide.mean(0, keepdims=True)
    weights = optimize.nnls(bands.reshape(len(bands), -1).T, shrink(pan, scale).ravel())[0]
    with tempfile.TemporaryDirectory() as folder:
        write_raster(Path(folder, "bands.tif"), bands, scale)
        write_raster(Path(folder, "pan.tif"), pan, 1)
        source = (
            '<SourceFilename relativeToVRT="1">{}.tif</SourceFilename><SourceBand>{}</SourceBand>'
        )
        spectral = "".join(
            f'<SpectralBand dstBand="{n}">{source.format("bands", n)}</SpectralBand>'
            for n in range(1, len(bands) + 1)
        )
        Path(folder, "sharp.vrt").write_text(
            '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
            f"<AlgorithmOptions><Weights>{','.join(map(str, weights))}</Weights></AlgorithmOptions>"
            f"<PanchroBand>{source.format('pan', 1)}</PanchroBand>{spectral}"
            "</PansharpeningOptions></VRTDataset>"
        )
        with rasterio.open(Path(folder, "sharp.vrt")) as file:
            return file.read()


def inner(planes):
    return planes[..., BORDER:-BORDER, BORDER:-BORDER]


def rmse(result, truth):
    """Of each band."""
    return np.sqrt((inner(result - truth) ** 2).mean((-2, -1)))


def scores(result, truth, scale):
    """The bands' mean RMSE, the mean spectral angle in degrees, and ERGAS."""
    errors, (one, other) = rmse(result, truth), map(inner, (result, truth))
    cosines = (one * other).sum(0) / np.linalg.norm(one, axis=0) / np.linalg.norm(other, axis=0)
    ergas = 100 / scale * np.sqrt(np.mean((errors / other.mean((1, 2))) ** 2))
    return errors.mean(), np.degrees(np.arccos(cosines.clip(-1, 1))).mean(), ergas


def quality():
    peers = [
        ["Scene", "Method", "RMSE", "As a share of cubic's", "Spectral angle", "ERGAS", "Mismatch"]
    ]
    ratios = [["B8A / B11", "Method", "RMSE", "Lowest", "Highest"]]
    useless = [["dB over the unguided result", "Another scene as the guide", "Noise as the guide"]]
    for name, other in zip(SCENES, np.roll([*SCENES], 1), strict=True):
        truth, bands, guide, scale = reduced(name)
        plain = sr.upscale(bands, scale, channel_axis=0)
        results = {
            "Cubic": bicubic(bands, scale),
            "Unguided": plain,
            "GDAL": gdal_brovey(bands, guide, scale),
            "MTF-GLP": mtf_glp(bands, guide, scale),
            "Guided": ours(bands, guide),
        }
        cubic = rmse(results["Cubic"], truth).mean()
        for method, result in results.items():
            error, angle, ergas = scores(result, truth, scale)
            mismatch = rmse(shrink(result, scale), bands).mean()
            figures = f"{error:.1f}", f"{error / cubic:.3f}", f"{angle:.2f}°", f"{ergas:.2f}"
            peers.append([f"{name} x{scale}", method, *figures, f"{mismatch:.1f}"])
        if "s2" in SCENES[name][0]:
            for method, result in ({"Truth": truth} | results).items():
                ratio = result[3] / result[4]
                figures = rmse(ratio, truth[3] / truth[4]), inner(ratio).min(), inner(ratio).max()
                ratios.append([name, method, *(f"{figure:.3f}" for figure in figures)])
        elsewhere = load(SCENES[other][1])[
            :, 150 : 150 + guide.shape[1], 130 : 130 + guide.shape[2]
        ]
        wrong = elsewhere, np.random.default_rng(0).normal(size=guide.shape)
        changes = (
            rmse(plain, truth).mean() / rmse(ours(bands, one), truth).mean() for one in wrong
        )
        useless.append([name, *(f"{20 * np.log10(change):+.3f}" for change in changes)])
    for rows in (peers, ratios, useless):
        table(*rows)
    shifts = [["Whole scene", "Explained", "Blur", "Shift down", "Shift across"]]
    for name, files in (
        SCENES | {"s2_up42": ("s2_up42/scene_20m.tif", "s2_up42/scene_10m.tif")}
    ).items():
        bands, guide = (sr.open_image(DATA / "multiband" / file) for file in files[:2])
        found = make_job(bands, Options(guide=guide, nodata=0)).describe()["guided"]
        columns = np.array([[one["explained"], one["blur"], *one["shift"]] for one in found]).T
        shifts.append([name, *(f"{one.min():.2f} to {one.max():.2f}" for one in columns)])
    table(*shifts)


def spoiled():
    """Guides that are dim, noisy or misplaced. Each RMSE is a share of cubic's."""
    rng = np.random.default_rng(0)

    def photons(guide, mean):
        return rng.poisson(guide.clip(0) * mean / guide.mean((1, 2), keepdims=True))

    def correlated(guide):
        noise = ndimage.gaussian_filter(rng.normal(size=guide.shape), (0, 0.6, 0.6))
        return guide + 0.5 * guide.std((1, 2), keepdims=True) * noise / noise.std()

    spoilers = {
        "100 photons a pixel": lambda guide, _: photons(guide, 100),
        "2 photons a pixel": lambda guide, _: photons(guide, 2),
        "Correlated noise of half its contrast": lambda guide, _: correlated(guide),
        "3 of the band's pixels off": lambda guide, scale: np.roll(guide, 3 * scale, 2),
        "Turned by 1 degree": lambda guide, _: ndimage.rotate(
            guide, 1, (1, 2), False, mode="reflect"
        ),
    }
    rows = {"None": []} | {name: [] for name in spoilers}
    for name in SCENES:
        truth, bands, guide, scale = reduced(name)
        results = [sr.upscale(bands, scale, channel_axis=0)]
        results += [ours(bands, spoil(guide, scale)) for spoil in spoilers.values()]
        for row, result in zip(rows.values(), results, strict=True):
            row.append(
                f"{rmse(result, truth).mean() / rmse(bicubic(bands, scale), truth).mean():.2f}"
            )
    table(["The guide", *SCENES], *([name, *row] for name, row in rows.items()))


def write_tile(folder, side):
    """Malmö mirrored out to six bands of that side and four of twice it, compressed in tiles."""
    for name, scale in (("20m", 1), ("10m", 2)):
        pixels = load(f"s2_dsen2/malmo_{name}.tif")
        spare = (0, side * scale - pixels.shape[1])
        options = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
        options |= {"predictor": 2, "zlevel": 1, "num_threads": "all_cpus"}
        large = np.pad(pixels, [(0, 0), spare, spare], "symmetric")
        write_raster(folder / f"{name}.tif", large, 20 / scale, **options)


def command(folder, *options):
    """The seconds and the peak gigabytes of a command on the tile."""
    arguments = ["upscale", folder / "20m.tif", folder / "out.tif", "--overwrite", "--threads=2"]
    call = [sys.executable, "-c", MEASURED, *arguments, *options]
    done, seconds = timed(subprocess.run, call, check=True, capture_output=True, text=True)
    return seconds, int(done.stdout.split()[-1]) / 1e6


def tile(side=5490):
    """File to file, each in a process of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder, guide = Path(name), f"--guide={name}/10m.tif"
        write_tile(folder, side)
        command(folder, guide, "--region=:64,:64")  # compiles whatever is not cached
        plain, guided = command(folder, "--scale=2"), command(folder, guide)
        bands, options = sr.open_image(folder / "20m.tif"), Options(guide=folder / "10m.tif")
        learning = timed(make_job, bands, options, Work(2))[1]
    table(
        [
            f"Six bands of {side:,} to {2 * side:,} pixels",
            "Time",
            "Against unguided",
            "Peak memory",
        ],
        ["Unguided", f"{plain[0]:.1f} s", "1", f"{plain[1]:.2f} GB"],
        ["Guided", f"{guided[0]:.1f} s", f"{guided[0] / plain[0]:.2f}", f"{guided[1]:.2f} GB"],
        ["Its learning alone, with reading", f"{learning:.1f} s", "", ""],
    )


def speed():
    rows = [["Two threads", "Learning", "Guided call", "Unguided call"]]
    jobs = SCENES | {"Malmö at 60 m": ("s2_dsen2/malmo_60m.tif", "s2_dsen2/malmo_10m.tif", 6)}
    for name, (*files, scale) in jobs.items():
        bands, guide = (sr.open_image(DATA / "multiband" / file) for file in files)
        calls = (
            lambda: make_job(bands, Options(guide=guide), Work(2)),  # noqa: B023
            lambda: sr.upscale(bands, guide=guide, threads=2),  # noqa: B023
            lambda: sr.upscale(bands, min(scale, 4), threads=2),  # noqa: B023
        )
        rows.append([f"{name} x{scale}", *(f"{fastest(call, 1):.2f} s" for call in calls)])
    table(*rows)
    tile(2048)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.Notice)
    {"quality": quality, "spoiled": spoiled, "speed": speed, "tile": tile}[sys.argv[1]](
        *map(int, sys.argv[2:])
    )
