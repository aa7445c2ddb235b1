"""Model files, loaders and commands, beside plain scripts that read and write the same files."""

import atexit
import contextlib
import hashlib
import io
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import scipy.io
from PIL import Image, ImageOps

import adl
from adl.cli import main
from bench.harness import Trial, data_path


def scratch():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def write_through(path, content):
    with open(path, "wb", buffering=0) as file:
        file.write(content)
        os.fsync(file.fileno())


def storing(action, shape):
    """The peers neither take a digest nor flush to the disk; the floor does only that."""
    X, W = shape._replace(n_samples=1).problem()
    model, folder = adl.SparseCoder(W).fit(X), scratch()
    ours, pickled, arrays = folder / "m.adl", folder / "m.pkl", folder / "m.npz"
    saving = Trial(
        lambda: adl.save(model, ours),
        {"joblib": lambda: joblib.dump(model, pickled), "NumPy": lambda: np.savez(arrays, **state)},
    )
    state = {name: value for name, value in vars(model).items() if isinstance(value, np.ndarray)}
    for write in (saving.ours, *saving.peers.values()):
        write()
    loading = Trial(
        lambda: adl.load(ours),
        {"joblib": lambda: joblib.load(pickled), "NumPy": lambda: dict(np.load(arrays))},
    )
    content = ours.read_bytes()
    saving.floor = lambda: hashlib.sha256(content) and write_through(folder / "bare", content)
    loading.floor = lambda: hashlib.sha256(np.fromfile(ours, np.uint8))
    return saving if action == "save" else loading


def pictures(count, side, channels):
    """Smooth pictures with some noise, so that they compress as photographs do."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        coarse = Image.fromarray(rng.integers(20, 230, (6, 8, 3), np.uint8))
        smooth = np.asarray(coarse.resize((side * 4 // 3, side), Image.Resampling.BICUBIC))
        noisy = smooth.clip(0, 247) + rng.integers(0, 8, smooth.shape, np.uint8)
        yield Image.fromarray(noisy if channels == 3 else noisy[..., 0])


def picture_folder(shape, most_pixels=2e7):
    """Features stand for height, dtype for grey or colour, and order for PNG or JPEG."""
    count, side = min(shape.n_samples + 5, 2000), shape.n_features
    if count * side**2 > most_pixels:
        return None
    folder, suffix = scratch(), {"C": "png", "F": "jpg"}[shape.order]
    for i, picture in enumerate(pictures(count, side, 1 if shape.dtype == "float32" else 3)):
        (folder / "ab"[i % 2]).mkdir(exist_ok=True)
        picture.save(folder / "ab"[i % 2] / f"{i}.{suffix}", compress_level=1)
    return folder


def pillow_folder(folder, size):
    paths = sorted(folder.glob("*/*"))
    upright = (ImageOps.exif_transpose(Image.open(path)) for path in paths)
    images = [np.asarray(i.resize(size[1::-1], Image.Resampling.BILINEAR)) for i in upright]
    return np.array(images, np.float32), np.array([path.parent.name for path in paths]), paths


def reading_folder(shape):
    if (folder := picture_folder(shape)) is None:
        return None
    ours = partial(adl.datasets.load_folder, folder)
    return Trial(ours, {"Pillow": partial(pillow_folder, folder, ours().images.shape[1:])})


def reading_faces(shape):
    if shape.n_samples < 4 or shape.n_samples * shape.n_features > 2e7:
        return None
    side, path, rng = int(shape.n_features**0.5), scratch() / "faces.mat", np.random.default_rng(0)
    labels = np.arange(shape.n_samples) % min(shape.n_atoms, shape.n_samples // 2)
    faces = rng.integers(0, 256, (len(labels), side * side), np.uint8)
    scipy.io.savemat(
        path, {"fea": faces if shape.order == "C" else faces.astype(float), "gnd": labels}
    )

    def plain():
        arrays = scipy.io.loadmat(path)
        X, y = arrays["fea"].astype(float), arrays["gnd"].ravel()
        X = X.reshape(len(X), side, side).transpose(0, 2, 1).reshape(len(X), -1)
        rows = [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y)]
        train = np.isin(np.arange(len(y)), np.concatenate([r[: -(-len(r) // 2)] for r in rows]))
        return X[train], y[train], X[~train], y[~train]

    return Trial(lambda: adl.datasets.load_faces(path), {"SciPy": plain})


def reading_usps():
    folder = data_path("originals")
    return Trial(
        lambda: adl.datasets.load_usps(folder),
        {"NumPy": lambda: [np.loadtxt(folder / f"zip.{part}.gz") for part in ("train", "test")]},
    )


def command(*words):
    """Run in this process; ``python -m bench.scale start_up`` times the imports."""
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        assert main(list(map(str, words))) == 0, errors.getvalue()
    return errors


def restoring(name, shape):
    if shape.n_features > 600:
        return None
    folder, suffix = scratch(), {"C": "png", "F": "jpg"}[shape.order]
    source, mask, out = folder / f"in.{suffix}", folder / "mask.png", folder / "out.png"
    (picture,) = pictures(1, shape.n_features, 1 if shape.dtype == "float32" else 3)
    picture.save(source)
    Image.fromarray(np.random.default_rng(0).random(picture.size[::-1]) < 0.3).save(mask)
    inputs = [source, mask] if name == "inpaint" else [source]

    def plain():
        arrays = [np.asarray(Image.open(path)) for path in inputs]
        Image.fromarray(getattr(adl.image, name)(*arrays)).save(out)

    return Trial(lambda: command(name, *inputs, "-o", out), {"Pillow and the call": plain})


def modelling(name, shape):
    """Rows in an .npz, with the cheapest estimators, so that the command's own work shows."""
    if shape.n_samples < 4 or shape.n_features > 1000 or shape.n_samples * shape.n_atoms > 2e7:
        return None
    folder, X, y = scratch(), shape.problem()[0], np.arange(shape.n_samples) % 2
    data, model, out = folder / "data.npz", folder / "m.adl", folder / "out.npz"
    np.savez(data, X=X, y=y)
    kind, atoms = ("ADL", shape.n_atoms) if name == "encode" else ("DPLClassifier", 2)
    options = ["--estimator", kind, "--set", f"n_components={atoms}", "--set", "max_iter=1"]
    train = partial(command, "train", data, "-o", model, *options)
    train()

    def plain():
        import pandas

        arrays = np.load(data)
        if name == "train":
            fitted = getattr(adl, kind)(atoms, max_iter=1).fit(arrays["X"], arrays["y"])
            adl.save(fitted, model)
        elif name == "encode":
            codes = adl.load(model).transform(arrays["X"])
            np.savez(out, codes=codes, names=np.arange(len(codes)), labels=arrays["y"])
        else:
            labels = adl.load(model).predict(arrays["X"])
            pandas.DataFrame({"label": labels}).to_csv(out, index_label="sample")

    ours = train if name == "train" else partial(command, name, model, data, "-o", out)
    return Trial(ours, {"a script": plain})


CASES = {"load_usps": reading_usps}
SWEEP = {
    **{f"adl.{action}": partial(storing, action) for action in ("save", "load")},
    "load_folder": reading_folder,
    "load_faces": reading_faces,
    **{f"adl {name}": partial(restoring, name) for name in ("inpaint", "denoise")},
    **{f"adl {name}": partial(modelling, name) for name in ("train", "predict", "encode")},
}
