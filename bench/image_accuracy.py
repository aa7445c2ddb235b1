"""What each step of ImageClassifier adds: python -m bench.image_accuracy [SET ...] [--models ...]

Each model is fitted once and scored on the set's test images.
"""

import argparse
import gzip
import resource
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.svm import SVC

import adl
from adl.datasets import Split
from bench.harness import Unavailable, data_path

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def fashion_mnist():
    if not FASHION_MNIST.is_dir():
        raise Unavailable("install dataset-fashion-mnist")

    def read(name, header):
        content = gzip.decompress((FASHION_MNIST / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    parts = [
        (read(f"{part}-images-idx3", 16).reshape(-1, 784), read(f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    ]
    return Split(*parts[0], *parts[1])


SETS = {
    "usps": (lambda: adl.datasets.load_usps(data_path("usps.npz")), (16, 16)),
    "yaleb10": (lambda: adl.datasets.load_yaleb(data_path("yaleb10.npz")), (32, 32)),
    "fashion": (fashion_mnist, (28, 28)),
}
MODELS = {
    "pixels-ridge": lambda shape, seed: RidgeClassifierCV(np.logspace(-2, 8, 21)),
    "pixels-svc": lambda shape, seed: SVC(),
    "unlearned": lambda shape, seed: adl.ImageClassifier(
        max_iter=0, image_shape=shape, random_state=seed
    ),
    "learned": lambda shape, seed: adl.ImageClassifier(image_shape=shape, random_state=seed),
}


def measure(model, data):
    wall, cpu = time.perf_counter(), time.process_time()
    accuracy = model.fit(data.X_train, data.y_train).score(data.X_test, data.y_test)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    settings = getattr(model, "settings_", "")
    return f"{accuracy:.2%}  {wall:.1f} s ({cpu:.1f} s CPU)  peak so far {peak:.2f} GB  {settings}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.sets or SETS:
        load, shape = SETS[name]
        try:
            data = load()
        except Unavailable as reason:
            print(f"{name} skipped: {reason}")
            continue
        for kind in options.models:
            print(
                f"{name:<9}{kind:<14}{measure(MODELS[kind](shape, options.seed), data)}", flush=True
            )


if __name__ == "__main__":
    main()
