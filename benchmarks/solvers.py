"""The papers' solvers beside their peers, and the three methods beside another checkout.

python benchmarks/solvers.py speed
python benchmarks/solvers.py training
python benchmarks/solvers.py released PATH
"""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from protocol import ROOT, fastest, paper_set, scene, table, timed

import napari_sparse_sr as sr
from napari_sparse_sr.core.work import Work, serial_blas
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.io.model_file import built_in
from napari_sparse_sr.methods import anr, gcsc, omp
from napari_sparse_sr.sparse.codes import Dictionary, unit_rows
from napari_sparse_sr.sparse.elastic_net import elastic_net
from napari_sparse_sr.sparse.ksvd import code_matrix, overcomplete_dct, sparse_ksvd
from napari_sparse_sr.sparse.omp import batch_omp

THREADS = 2
HEADING = ["Problem", "Peer", "Ours", "The peer's", "Ratio", "Agreement"]


@cache
def features(method):
    """The features of T91's patches for a built-in model, in random order."""
    filters, rng = built_in(method, 3).arrays["filters"], np.random.default_rng(0)
    views = [
        sliding_window_view(one[::3, ::3], filters.shape[:2]) for one in paper_set("T91").values()
    ]
    found = np.concatenate(
        [v.reshape(-1, len(filters) ** 2) @ filters.reshape(-1, filters.shape[2]) for v in views]
    )
    return rng.permutation(found[np.linalg.norm(found, axis=1) > 1])


def row(name, peer, ours, theirs, note):
    return [name, peer, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.1f}", note]


def our_pursuit(signals, atoms, threads=THREADS):
    return code_matrix(*batch_omp(signals, Dictionary(atoms), 3, Work(threads)), len(atoms))


def spams_pursuit(signals, atoms):
    """Unless it is given `eps`, it returns empty codes in some processes, at random."""
    import spams

    return spams.omp(signals.T, np.asfortranarray(atoms.T), L=3, eps=0.0, numThreads=THREADS).T


def scikit_learn_pursuit(signals, atoms):
    from sklearn.linear_model import orthogonal_mp_gram

    gram, products = atoms @ atoms.T, atoms @ signals.T
    return orthogonal_mp_gram(gram, products, n_nonzero_coefs=3, copy_Gram=False).T


def pursuit(name, peer, count, threads):
    atoms, signals = omp.low_atoms(built_in("omp", 3).arrays), features("omp")[:count]
    calls = lambda: our_pursuit(signals, atoms, threads), lambda: peer(signals, atoms)
    ours, theirs = (np.square(signals - call() @ atoms).sum() for call in calls)
    assert theirs < 1.1 * ours, f"{name} did not solve the problem, so its time means nothing"
    times = [fastest(call, 3, 0.3) for call in calls]
    note = f"squared error {ours / theirs:.3f} of the peer's"
    return row(f"Batch-OMP, {count:,} patches", name, *times, note)


def coding():
    """SPAMS has no centred elastic net, so it gets the same problem as a lasso's Gram matrices."""
    import spams

    model, signals = built_in("gcsc", 3), unit_rows(features("gcsc")[:4000])[0]
    coder, atoms = gcsc.Coder(model.arrays, model.parameters), model.arrays["low_atoms"]
    sparse = coder.centres(signals)
    centres = sparse.dense(len(atoms))
    gram = np.asfortranarray(atoms @ atoms.T + 0.2 * np.eye(len(atoms), dtype="f4"))
    linear = np.asfortranarray((signals @ atoms.T + 0.2 * centres).T)
    # It stops at as many non-zeros as a signal has rows, and the centre adds rows.
    tall = np.asfortranarray(np.vstack([signals.T, 0.2**0.5 * centres.T]))
    calls = (
        lambda: elastic_net(signals, coder.dictionary, 0.1, 0.2, sparse, Work(THREADS)),
        lambda: spams.lasso(tall, Q=gram, q=linear, lambda1=0.05, mode=2, numThreads=THREADS),
    )
    ours, theirs = (
        np.square(signals - c @ atoms).sum()
        + 0.1 * np.abs(c).sum()
        + 0.2 * np.square(c - centres).sum()
        for c in (calls[0]().dense(len(atoms)), calls[1]().toarray().T)
    )
    times = [fastest(call, 2, 0.3) for call in calls]
    note = f"objective {ours / theirs:.6f} of the peer's"
    return row("`gcsc` coder, 4,000 patches", "SPAMS `lasso`", *times, note)


def plain_anr():
    model = built_in("anr", 3)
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
    return row("`anr`, 512x512", "numpy and BLAS", fastest(ours, 5, 0.3), fastest(plain, 3), note)


def speed():
    rows = [pursuit("SPAMS `omp`", spams_pursuit, 100_000, THREADS)]
    with serial_blas():  # scikit-learn's pursuit has one thread, so ours gets one too
        rows.append(pursuit("scikit-learn, one thread each", scikit_learn_pursuit, 5000, 1))
    table(HEADING, *rows, coding(), plain_anr())


def training():
    """The time to one error on held-out patches, each coded by Batch-OMP with 3 atoms.

    Both learn 1,000 atoms from the same ready features. `trainDL` gets half as many batches again
    until it is as good as K-SVD's 40 passes, or has taken three times as long.
    """
    import spams

    signals, held = np.split(features("omp")[:150_000], [130_000])
    base = overcomplete_dct(1000, signals.shape[1])

    def error(atoms):
        atoms = unit_rows(np.ascontiguousarray(atoms))[0]
        return np.square(held - our_pursuit(held, atoms) @ atoms).sum()

    with serial_blas():
        sparse_ksvd(signals[:2000], base, 3, 16, 2)  # compiles
        learned, ours = timed(sparse_ksvd, signals, base, 3, 16, 40, Work(THREADS))
    wanted, batches, theirs, reached = error(learned.atoms(base)), 20, 0, np.inf
    while reached > wanted and theirs < 3 * ours:
        batches += batches // 2
        options = {"mode": 3, "lambda1": 3, "batchsize": 512, "iter": batches, "verbose": False}
        atoms, theirs = timed(spams.trainDL, signals.T, K=1000, numThreads=THREADS, **options)
        reached = error(atoms.T)
    note = f"squared error {wanted / reached:.3f} of the peer's, after its {batches} batches"
    table(HEADING, row("Sparse K-SVD, 130,000 patches", "SPAMS `trainDL`", ours, theirs, note))


TIMER = """
import sys, timeit, numpy, napari_sparse_sr as sr
image, method, threads = numpy.load(sys.argv[1]), sys.argv[2], int(sys.argv[3])
for scale in (2, 3, 4):
    sr.upscale(image[:32, :32], scale, method=method, threads=threads)
    call = lambda: sr.upscale(image, scale, method=method, threads=threads)
    print(min(timeit.repeat(call, number=1, repeat=1 if method == "gcsc" else 3)))
"""


def seconds(checkout, file, method):
    """The whole call at each scale, with the package of a checkout, in a process of its own."""
    command = [sys.executable, "-c", TIMER, file, method, str(THREADS)]
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "src").resolve())}
    return np.array(subprocess.check_output(command, env=environment).split(), float)


def released(checkout):
    """Built-in models and default options. The two take turns, so that drift hits both alike."""
    if not Path(checkout, "src", "napari_sparse_sr").is_dir():
        sys.exit(f"{checkout} is not a checkout of this project.")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for method, side in (("anr", 768), ("omp", 768), ("gcsc", 240)):
            np.save(file := Path(folder, "image.npy"), scene(side))
            rounds = [[seconds(one, file, method) for one in (ROOT, checkout)] for _ in range(2)]
            cells = [
                f"{(side * scale) ** 2 / 1e6 / ours:.3g} ({theirs / ours:.2f})"
                for scale, ours, theirs in zip((2, 3, 4), *np.min(rounds, axis=0), strict=True)
            ]
            rows.append([f"`{method}`, {side}x{side} uint16", *cells])
    table(["MP/s (times the other checkout's)", "x2", "x3", "x4"], *rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, training, released)}
    if sys.argv[1:]:
        parts[sys.argv[1]](*sys.argv[2:])
    else:
        speed()
        training()
