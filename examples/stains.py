"""Separate the two stains of an H&E picture, and give it the colours of another.

    python examples/stains.py tissue.png [--target reference.png] [--output stains.png]

The method is that of Vahadane et al. (2016): optical densities are sparse, non-negative mixes of
two non-negative stain vectors. Without a target, the colours are those of a typical slide.
"""

import argparse

import imageio.v3 as iio
import matplotlib.pyplot as plt
import numpy as np

import adl

STANDARD_STAINS = np.array([[0.56, 0.72, 0.41], [0.22, 0.80, 0.56]])  # haematoxylin, eosin
STANDARD_STRENGTHS = np.array([1.9, 1.0])
GLASS = 0.8  # brighter pixels hold no tissue


def read(path):
    """Optical densities, of shape (height, width, 3)."""
    return -np.log(iio.imread(path, plugin="pillow", mode="RGB").clip(1) / 255)


def separate(densities):
    """The stain vectors, haematoxylin first; each pixel's concentrations; and the strong ones."""
    pixels = densities.reshape(-1, 3)
    tissue = np.exp(-pixels).mean(axis=1) < GLASS
    if not tissue.any():
        raise SystemExit("The picture shows no tissue: every pixel is as bright as glass.")
    model = adl.DictionaryLearning(
        2, alpha=0.1, positive_code=True, positive_dict=True, random_state=0
    ).fit(pixels[tissue])
    stains = model.components_[np.argsort(-model.components_[:, 0])]  # it absorbs more red
    amounts = adl.lasso(pixels, stains, alpha=0.01, positive=True).toarray()
    strengths = np.percentile(amounts[tissue], 99, axis=0).clip(1e-3)
    return stains, amounts.reshape(*densities.shape[:2], 2), strengths


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("picture")
    parser.add_argument("--target", help="a picture whose colours to take")
    parser.add_argument("--output", default="stains.png", help="the figure to write")
    options = parser.parse_args()

    densities = read(options.picture)
    stains, amounts, strengths = separate(densities)
    print(f"Haematoxylin {stains[0].round(3)}, eosin {stains[1].round(3)}")
    new_stains, new_strengths = STANDARD_STAINS, STANDARD_STRENGTHS
    if options.target:
        new_stains, _, new_strengths = separate(read(options.target))
    panels = {
        "Given": densities,
        "Haematoxylin": amounts[..., :1] * stains[0],
        "Eosin": amounts[..., 1:] * stains[1],
        "Normalised": amounts * (new_strengths / strengths) @ new_stains,
    }

    figure, axes = plt.subplots(2, 2, figsize=(10, 10), layout="constrained")
    for ax, (title, panel) in zip(axes.flat, panels.items(), strict=True):
        ax.imshow(np.exp(-panel))
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(options.output)


if __name__ == "__main__":
    main()
