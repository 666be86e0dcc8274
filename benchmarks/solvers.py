"""The solvers and training beside SPAMS, and `anr` beside plain numpy, on two threads."""

import numpy as np
import spams
from numpy.lib.stride_tricks import sliding_window_view
from protocol import PAPERS, fastest, paper_set, scene, table, timed

import napari_sparse_sr as sr
from napari_sparse_sr.core.work import Work
from napari_sparse_sr.imaging.resample import bicubic
from napari_sparse_sr.methods import anr, gcsc, omp
from napari_sparse_sr.sparse.codes import Dictionary, unit_rows
from napari_sparse_sr.sparse.elastic_net import elastic_net
from napari_sparse_sr.sparse.ksvd import code_matrix
from napari_sparse_sr.sparse.omp import batch_omp

THREADS = 2
T91 = list(paper_set("T91").values())


def features(model, count):
    """Real patches' features."""
    filters, rng = model.arrays["filters"], np.random.default_rng(0)
    views = [sliding_window_view(image[::3, ::3], filters.shape[:2]) for image in T91]
    found = np.concatenate(
        [v.reshape(-1, len(filters) ** 2) @ filters.reshape(-1, filters.shape[2]) for v in views]
    )
    return rng.permutation(found[np.linalg.norm(found, axis=1) > 1])[:count]


def row(name, ours, theirs, note=""):
    return [name, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.1f}", note]


def pursuit(model):
    atoms, signals = omp.low_atoms(model.arrays), features(model, 100_000)
    calls = (
        lambda: batch_omp(signals, Dictionary(atoms), 3, Work(THREADS)),
        lambda: spams.omp(signals.T, np.asfortranarray(atoms.T), L=3, numThreads=THREADS),
    )
    codes = code_matrix(*calls[0](), len(atoms)), calls[1]().T
    errors = [np.square(signals - one @ atoms).sum() for one in codes]
    assert errors[1] < 1.1 * errors[0], "SPAMS did not solve the problem, so its time means nothing"
    times = [fastest(call, 3, 0.3) for call in calls]
    return row(
        "Batch-OMP, 100,000 patches",
        *times,
        f"squared error {errors[0] / errors[1]:.3f} of the peer's",
    )


def coding(model):
    """SPAMS has no centred elastic net, so it gets the same problem as a lasso's Gram matrices."""
    coder, signals = gcsc.Coder(model.arrays, model.parameters), unit_rows(features(model, 4000))[0]
    atoms, centres = model.arrays["low_atoms"], coder.centres(signals)
    gram = np.asfortranarray(atoms @ atoms.T + 0.2 * np.eye(len(atoms), dtype="f4"))
    linear = np.asfortranarray((signals @ atoms.T + 0.2 * centres).T)
    # It stops at as many non-zeros as a signal has rows, and the centre adds rows.
    tall = np.asfortranarray(np.vstack([signals.T, 0.2**0.5 * centres.T]))
    calls = (
        lambda: elastic_net(signals, coder.dictionary, 0.1, 0.2, centres, Work(THREADS)),
        lambda: spams.lasso(tall, Q=gram, q=linear, lambda1=0.05, mode=2, numThreads=THREADS),
    )
    values = [
        np.square(signals - c @ atoms).sum()
        + 0.1 * np.abs(c).sum()
        + 0.2 * np.square(c - centres).sum()
        for c in (calls[0](), calls[1]().toarray().T)
    ]
    times = [fastest(call, 2, 0.3) for call in calls]
    return row(
        "`gcsc` coder, 4,000 patches",
        *times,
        f"objective {values[0] / values[1]:.6f} of the peer's",
    )


def plain_anr(model):
    low, high = omp.low_atoms(model.arrays), model.arrays["high_atoms"] / 9
    filters = model.arrays["filters"]
    regressors = anr.regressors(low, high, model.parameters.neighbours, model.parameters.ridge)
    image = scene(512, np.float32)

    def plain():
        found = sliding_window_view(np.pad(image, 5, "symmetric"), (9, 9)).reshape(
            -1, 81
        ) @ filters.reshape(81, -1)
        anchors = np.concatenate(
            [np.abs(part @ low.T).argmax(axis=1) for part in np.array_split(found, 512)]
        )
        order, patches = np.argsort(anchors), np.empty((len(found), 81), "f4")
        for anchor, rows in enumerate(
            np.split(order, np.bincount(anchors, minlength=len(low)).cumsum()[:-1])
        ):
            patches[rows] = found[rows] @ regressors[anchor]
        patches = patches.reshape(514, 514, 3, 3, 3, 3)
        cells = sum(
            patches[2 - dy : 514 - dy, 2 - dx : 514 - dx, dy, dx] for dy, dx in np.ndindex(3, 3)
        )
        return bicubic(image, 3) + cells.swapaxes(1, 2).reshape(1536, 1536)

    def ours():
        return sr.upscale(image, model=model, noise=0, threads=THREADS)

    note = f"results differ by {np.abs(ours() - plain()).mean():.3f} of 255"
    return row(
        "`anr`, 512x512, beside numpy and BLAS", fastest(ours, 5, 0.3), fastest(plain, 3), note
    )


def training(model, seconds, signals, **options):
    """SPAMS learns only the low-resolution dictionary, from features that are ready."""
    settings = model.parameters
    batches = settings.patches * settings.iterations // 512
    theirs = timed(
        spams.trainDL,
        signals.T,
        K=settings.atoms,
        batchsize=512,
        iter=batches,
        numThreads=THREADS,
        verbose=False,
        **options,
    )[1]
    return row(f"Training `{model.method}`, beside `trainDL`", seconds, theirs)


if __name__ == "__main__":
    for name in ("anr", "gcsc"):  # compile first
        sr.train(T91[:5], 3, method=name, atoms=32, patches=1000, iterations=1)
    first, first_time = timed(sr.train, T91, 3, method="anr", optics=PAPERS, threads=THREADS)
    # SPAMS's `omp` returned empty codes when called after a full `gcsc` training, so it goes first.
    rows = [pursuit(first), plain_anr(first)]
    second, second_time = timed(sr.train, T91, 3, method="gcsc", optics=PAPERS, threads=THREADS)
    table(
        ["Problem", "Ours", "Peer", "Ratio", "Agreement"],
        *rows,
        coding(second),
        training(first, first_time, features(first, 130_000), mode=3, lambda1=3),
        training(second, second_time, unit_rows(features(second, 50_000))[0], mode=2, lambda1=0.05),
    )
