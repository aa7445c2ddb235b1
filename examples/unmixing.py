"""Find the materials of a hyperspectral scene, and each one's share of every pixel.

    python examples/unmixing.py samson.npz [--materials 3] [--output unmixing.png]

The file is a .npy of shape (height, width, bands), or a .npz with that as ``cube`` and perhaps
reference spectra as the rows of ``endmembers``.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import normalize

import adl


def unmix(cube, n_materials):
    """Unit spectra of the materials, and shares of shape (height, width, n_materials)."""
    pixels = normalize(cube.reshape(-1, cube.shape[-1]))  # so dark water counts as bright soil does
    model = adl.DictionaryLearning(
        n_materials, alpha=0.1, positive_code=True, positive_dict=True, random_state=0
    ).fit(pixels)
    shares = adl.nnls(pixels, model.components_, sum_to_one=True).toarray()
    return model.components_, shares.reshape(*cube.shape[:-1], n_materials)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scene")
    parser.add_argument("--materials", type=int, default=3)
    parser.add_argument("--output", default="unmixing.png", help="the figure to write")
    options = parser.parse_args()

    scene = np.load(options.scene)
    scene = {"cube": scene} if isinstance(scene, np.ndarray) else scene
    spectra, shares = unmix(scene["cube"], options.materials)

    size = 3.2 * len(spectra), 6
    figure, axes = plt.subplots(2, len(spectra), figsize=size, layout="constrained", squeeze=False)
    for index, (above, below) in enumerate(axes.T):
        picture = above.imshow(shares[..., index], vmin=0, vmax=1)
        above.set(title=f"Material {index + 1}", xticks=[], yticks=[])
        below.plot(spectra[index], label="learned")
        below.set(xlabel="Band")
    figure.colorbar(picture, ax=axes[0], label="Share")
    if "endmembers" in scene:
        reference = normalize(scene["endmembers"])
        angles = np.degrees(np.arccos((spectra @ reference.T).clip(-1, 1)))
        for index, match in zip(*linear_sum_assignment(angles), strict=True):
            print(f"Material {index + 1} is {angles[index, match]:.2f}° from its reference")
            axes[1, index].plot(reference[match], "--", label="reference")
            axes[1, index].legend()
    figure.savefig(options.output)


if __name__ == "__main__":
    main()
