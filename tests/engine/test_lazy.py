import tracemalloc
from contextlib import nullcontext

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from scenes import SMALL, texture

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.cli import run
from napari_sparse_sr.core.work import SERIAL
from napari_sparse_sr.engine import blocks
from napari_sparse_sr.tasks.options import Options


class Counting:
    """Frames that are made when read, and counted."""

    def __init__(self, frames):
        self.shape = (frames, 256, 256)
        self.dtype = np.dtype("u2")
        self.chunks = (1, 256, 256)
        self.ndim = 3
        self.frame, self.reads = texture(256, 256).astype("u2"), 0

    def __getitem__(self, index):
        part = np.broadcast_to(self.frame, self.shape)[index].copy()
        self.reads += len(part)
        return part


@pytest.mark.parametrize("chunks", [(1, 7, 13), (2, 30, 40)])
def test_dask_gives_the_same_bits(method, chunks):
    image = texture(2, 30, 40).astype("u1")
    lazy = sr.upscale(da.from_array(image, chunks), 2, method=method, channel_axis=0)
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(
        lazy.compute(), sr.upscale(image, 2, method=method, channel_axis=0)
    )


@pytest.mark.parametrize(
    "wrap",
    [lambda a: da.from_array(a, (300, 200, 1)), lambda a: zarr.array(a, chunks=(128, 128, 3))],
)
def test_many_chunks_of_colour_and_a_region(wrap):
    image = np.moveaxis(texture(3, 600, 530), 0, -1).astype("u1")
    options = {"rgb": True, "region": (slice(30, None), slice(5, 525))}
    lazy = sr.upscale(wrap(image), 2, **options)
    assert lazy.npartitions > 3
    np.testing.assert_array_equal(lazy.compute(), sr.upscale(image, 2, **options))


def test_masks_survive_dask():
    image = np.ma.masked_greater(texture(40, 40), 160)
    result = sr.upscale(da.from_array(image, 16), 2).compute()
    np.testing.assert_array_equal(result.filled(0), sr.upscale(image, 2).filled(0))


def test_only_a_bounded_sample_is_read_early():
    for frames, noise, reads in [(200, "auto", 8), (20_000, "auto", 8), (200, 0, 8)]:
        source = Counting(frames)
        sr.upscale(source, 2, noise=noise)
        assert source.reads == reads


def test_memory_does_not_grow_with_the_frames():
    peaks = []
    for frames in (10, 20, 200):
        tracemalloc.start()
        sr.upscale(Counting(frames), 2).max().compute(scheduler="synchronous")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Only dask's graph may grow. Holding the input frames alone would add 131 kB each.
    assert (peaks[2] - peaks[1]) / 180 < 25_000


def test_training_samples_lazy_data():
    source = Counting(100_000)
    assert sr.train([source], 2, method="anr", **SMALL["anr"]).report.images
    assert source.reads < 400


def test_a_cluster_gives_the_same_bits_and_gets_the_model_once(tmp_path):
    distributed = pytest.importorskip("distributed")
    image = texture(3, 1100, 600).astype("u2")
    expected = sr.upscale(image, 2)
    tifffile.imwrite(tmp_path / "in.tif", image, photometric="minisblack")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        lazy = sr.upscale(da.from_array(image, (1, 400, 400)), 2)
        assert sum(str(key).startswith("job-") for key in lazy.dask) == 1
        np.testing.assert_array_equal(lazy.compute(), expected)
        paths = [str(tmp_path / name) for name in ("in.tif", "out.tif")]
        assert (
            run(["upscale", *paths, "--scale", "2", "--scheduler", cluster.scheduler_address]) == 0
        )
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected)


@pytest.mark.parametrize("replaced", [True, False])
def test_a_cluster_run_outlives_its_workers_or_says_that_none_is_left(monkeypatch, replaced):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(blocks, "PATIENCE", 60 if replaced else 1)
    image = da.from_array(texture(8, 40, 40), (1, 40, 40))
    job, result = make_job(image, Options(2.5)), np.zeros((8, 100, 100), "f4")
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        nullcontext() if replaced else pytest.raises(OSError, match="no worker"),
    ):
        for index, block in blocks.job_blocks(job, SERIAL, client, (1, 100, 100)):
            result[index] = block
            if index[0].start == 1:  # the only worker leaves, with the only copy of the model
                client.sync(next(iter(cluster.workers.values())).close)
                if replaced:
                    cluster.scale(2)
        np.testing.assert_array_equal(result, job.compute())
