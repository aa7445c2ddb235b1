"""Memory, large data and start-up: python -m bench.scale [CHECK ...]"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import is_classifier

import adl
from bench.harness import best_time


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape, dtype)


def peak_megabytes(job):
    tracemalloc.start()
    result = job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, result


def learner(passes):
    return adl.ADL(128, n_nonzero_coefs=8, max_iter=passes, tol=0, random_state=0)


def encoding_memory():
    X, W = noise(10**6, 64), noise(256, 64)
    adl.analysis_encode(X[:9], W)
    peak, codes = peak_megabytes(lambda: adl.analysis_encode(X, W, n_nonzero_coefs=8))
    output = sum(part.nbytes for part in (codes.data, codes.indices, codes.indptr)) / 1e6
    print(f"Encoding a million rows: {peak - output:.1f} MB beyond input and output")


def memmap():
    X = noise(5 * 10**6, 64)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        mapped = np.load(Path(folder, "X.npy"), mmap_mode="r")
        peak, _ = peak_megabytes(lambda: learner(1).fit(mapped))
        times = [best_time(lambda data=data: learner(2).fit(data))[0] for data in (X, mapped)]
    print(
        f"ADL on a 5,000,000x64 memmap: {peak:.0f} MB, {times[0] / times[1]:.0%} of in-memory rate"
    )


def dask_workers():
    import dask.array
    from distributed import Client, LocalCluster, wait

    X = dask.array.random.default_rng(0).standard_normal((4 * 10**6, 64), (500_000, 64), dtype="f4")
    times = []
    for n_workers in (1, 2):
        options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
            held = X.persist()
            wait(held)
            learner(1).fit(held[::100])  # workers import the library
            times.append(best_time(lambda held=held: learner(4).fit(held))[0])
    print(f"Dask, 4,000,000x64: {times[0]:.2f} s on one worker, {times[0] / times[1]:.2f}x on two")


def fit_and_use(model, X, y):
    return model.fit(X, y).predict(X) if is_classifier(model) else model.fit(X, y).transform(X)


def growth():
    atoms, rng = noise(128, 64), np.random.default_rng(0)
    once = {"max_iter": 2, "tol": 0, "random_state": 0}
    jobs = {
        "analysis_encode": lambda X, y: adl.analysis_encode(X, atoms, n_nonzero_coefs=8),
        "omp": lambda X, y: adl.omp(X, atoms, n_nonzero_coefs=8),
        "lasso": lambda X, y: adl.lasso(X, atoms, alpha=14),
        "ADL": lambda X, y: learner(2).fit(X),
        "KSVD": lambda X, y: adl.KSVD(128, n_nonzero_coefs=8, **once).fit(X),
        "MiniBatchKSVD": lambda X, y: adl.MiniBatchKSVD(128, n_nonzero_coefs=8, **once).fit(X),
        "DPLClassifier": lambda X, y: adl.DPLClassifier().fit(X, y),
    }
    models = [
        adl.KernelADL(64, n_landmarks=128, **once),
        adl.PatchADL(16, image_shape=(8, 8), max_iter=2),
        adl.ImageClassifier(16, grid=2, image_shape=(8, 8), max_iter=2),
        adl.ADLClassifier(64, kernel="linear", C=1, whiten=False, max_iter=2),
        adl.DKSVDClassifier(60, **once),
        adl.FDDLClassifier(12, **once),
        adl.DLSIClassifier(12, **once),
        adl.SDLClassifier(60, **once),
    ]
    jobs |= {type(model).__name__: partial(fit_and_use, model) for model in models}
    sets = [(noise(n, 64), rng.integers(0, 5, n)) for n in (30_000, 300_000)]
    for name, job in jobs.items():
        calls = [partial(job, *data) for data in sets]
        few, many = np.array([(best_time(c, 0.2)[0], peak_megabytes(c)[0]) for c in calls])
        print("{}, ten times the samples: {:.1f}x time, {:.1f}x memory".format(name, *many / few))


def start_up():
    """Run this on a wheel: an editable install looks for changed sources at each import."""

    def seconds(code):
        return best_time(lambda: subprocess.check_output([sys.executable, "-c", code]), 3)[0]

    for ours, needed in [
        ("import adl", "import importlib, typing"),
        (
            "from adl.cli import main; main(['--help'])",
            "import argparse, logging, pathlib, typing; argparse.ArgumentParser().print_help()",
        ),
        ("from adl import ADL", "import sklearn.base, scipy.linalg, threadpoolctl, tqdm"),
        (
            "import adl.cli, adl.image, adl._io.pictures.files",
            "import imagecodecs, joblib, PIL.Image, scipy.ndimage, scipy.spatial, tifffile, tqdm",
        ),
    ]:
        print(f"{ours}: {seconds(ours) / seconds(needed):.2f}x the time of `{needed}`")


def beyond_int32():
    """Input, then dense output, of more than 2^31 elements. Needs 12 GB."""
    atoms = noise(64, 64)
    X = np.zeros((2**25 + 1000, 64), np.uint8)
    X[-5:] = np.random.default_rng(0).integers(0, 256, (5, 64))
    for encode in (adl.analysis_encode, adl.omp):
        codes = encode(X, atoms, n_nonzero_coefs=2)
        expected = encode(X[-5:], atoms, n_nonzero_coefs=2)
        np.testing.assert_allclose(codes[-5:].toarray(), expected.toarray())
    del X, codes
    X = noise(2**21 + 1000, 8)
    model = adl.ADL(1024, n_nonzero_coefs=2, max_iter=1).fit(X[:100])
    np.testing.assert_allclose(model.transform(X)[-5:], model.transform(X[-5:]), rtol=1e-5)
    print("Arrays of more than 2^31 elements give the right codes")


CHECKS = {
    check.__name__: check
    for check in (encoding_memory, memmap, dask_workers, growth, start_up, beyond_int32)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)}; all by default")
    for name in parser.parse_args().checks or CHECKS:
        CHECKS[name]()
