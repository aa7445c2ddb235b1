"""``adl demo``: the main job from start to end, on scikit-learn's bundled digits."""

import timeit
from argparse import Namespace

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from adl._io.pictures.files import Picture, write_picture
from adl._numeric.mosaic import mosaic
from adl.analysis.learner import ADL
from adl.classify.adl import ADLClassifier
from adl.coding.analysis import analysis_encode


def demo(arguments: Namespace) -> None:
    """Print accuracy and encoding speed, and draw the atoms into the output folder."""
    arguments.output.mkdir(parents=True, exist_ok=True)
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X.astype(np.float32), y, stratify=y, random_state=0)
    print(f"Digits: {len(X)} to train on, {len(X_test)} to test. Accuracy:")
    for name, model in ("ADLClassifier", ADLClassifier(random_state=0)), ("SVM on pixels", SVC()):
        print(f"  {name:<16}{model.fit(X, y).score(X_test, y_test):.1%}")

    X -= X.mean(axis=0)
    W = ADL(128, n_nonzero_coefs=8, random_state=0).fit(X).components_
    many = np.tile(X, (50, 1))
    print(f"Encoding {len(many):,} digits with {len(W)} atoms, 8 kept:")
    for name, job in (
        ("analysis_encode", lambda: analysis_encode(many, W, n_nonzero_coefs=8)),
        ("bare X @ W.T", lambda: many @ W.T),
    ):
        seconds = min(timeit.repeat(job, number=1, repeat=5))
        print(f"  {name:<16}{len(many) / seconds / 1e6:.1f} million a second")

    picture = np.kron(mosaic(W.reshape(-1, 8, 8), columns=16), np.ones((6, 6)))
    path = arguments.output / "atoms.png"
    write_picture(path, Picture(np.rint(255 * picture).astype(np.uint8)))
    print(f"The atoms are drawn in {path}")
