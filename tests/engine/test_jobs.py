"""What every kind of job gets: parts, blocks, differences and threads."""

import pickle
import threading

import dask.array as da
import numpy as np
import pytest
from scenes import binned, blocks, texture
from threadpoolctl import threadpool_info, threadpool_limits

from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.core.box import Box
from napari_sparse_sr.core.work import Work, serial_blas
from napari_sparse_sr.engine.blocks import job_blocks
from napari_sparse_sr.engine.cuts import tile_cuts
from napari_sparse_sr.engine.lazy import to_dask
from napari_sparse_sr.tasks.difference import difference
from napari_sparse_sr.tasks.options import Options

CHAINS = [
    {"scale": 2},
    {"scale": 2.5, "region": (slice(3, 30), slice(5, 41))},
    {"scale": 2, "channel_axis": 0, "classes": [True, False]},
    {"scale": 1.5, "denoise": True},
    {"scale": (2.5, 2, 2)},
]


@pytest.mark.parametrize("options", CHAINS)
def test_slices_chunks_blocks_and_copies_give_the_same_bits(options):
    image = texture(2, 36, 44).astype("u2")
    job = make_job(image, Options(**options))
    whole = job.compute()
    np.testing.assert_array_equal(job[1, 40:3:-3, 7], whole[1, 40:3:-3, 7])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(job)).compute(Work(2)), whole)
    lazy = make_job(da.from_array(image, (1, 10, 25)), Options(**options))
    np.testing.assert_array_equal(to_dask(lazy, (1, 31, 40)).compute(), whole)
    written, times = np.zeros_like(whole), np.zeros(whole.shape)
    for index, block in job_blocks(job, Work(2), None, (1, 16, 16)):
        assert index[1].start % 16 == index[2].start % 16 == 0
        written[index], times[index] = block, times[index] + 1
    assert np.array_equal(written, whole) and (times == 1).all()


@pytest.mark.parametrize("options", CHAINS)
def test_the_detail_is_the_result_less_bicubic(options):
    job = make_job(texture(2, 36, 44), Options(**options))
    detail = difference(job).compute()
    np.testing.assert_array_equal(detail, job.compute() - job.bicubic().compute())
    assert 0.1 < detail[1].std() < 10
    assert not difference(job, "error", job.compute()).compute().any()


@pytest.mark.parametrize("options", CHAINS)
def test_every_chain_recorded_again_is_near_its_input(options):
    image = texture(2, 36, 44)
    mismatch = difference(make_job(image, Options(**options)), "mismatch").compute()
    assert 0 < mismatch.std() < 0.25 * image.std()


def test_the_mismatch_is_the_result_recorded_again_less_the_input():
    image = texture(30, 32)
    job = make_job(image, Options(2))
    assert job.model.optics.sampling == "area"
    mismatch = difference(job, "mismatch")
    np.testing.assert_array_equal(mismatch[11:30, 5:9], mismatch.compute()[11:30, 5:9])
    plain = blocks(binned(job.compute(), 2) - image, 2)
    assert np.abs(mismatch.compute() - plain).mean() < 0.02 * image.std()


@pytest.mark.parametrize("threads", [2, 3, 6, 8])
@pytest.mark.parametrize("side", [300, 512, 1000])
def test_tiles_divide_evenly_among_threads(threads, side):
    frames, rows, columns = tile_cuts((1, 1, 1), Box(0, 0, side, side), 256, None, threads)
    assert len(frames) * len(rows) * len(columns) % threads == 0
    assert np.ptp([part.stop - part.start for part in rows]) <= 1


def test_blas_gets_its_threads_back_after_two_holds_overlap():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    entered, leave = threading.Event(), threading.Event()

    def hold():
        with serial_blas():
            entered.set()
            leave.wait(30)

    with threadpool_limits(2, "blas"):
        before, first = counts(), threading.Thread(target=hold)
        first.start()
        entered.wait(30)
        with serial_blas():
            leave.set()
            first.join()
            assert counts() <= {1}
        assert counts() == before


@pytest.mark.parametrize("threads", [1, 3])
def test_each_item_is_done_once_and_an_error_on_any_thread_is_raised(threads):
    done, seen = [], []
    Work(threads, seen.append).each(done.append, range(50), "Counting")
    assert sorted(done) == list(range(50))
    assert seen == sorted(seen) and seen[-1].fraction == 1
    with pytest.raises(ZeroDivisionError):
        Work(threads).each(lambda item: 1 / (item - 7), range(50), "Dividing")
