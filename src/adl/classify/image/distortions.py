"""Distorted copies of training images, which teach a linear head what does not matter."""

import numpy as np
from scipy.ndimage import affine_transform

COPIES = {"none": 1, "mirror": 2, "warp": 3}  # the original included
_WARP = 0.08  # standard deviation of each entry of a warp's matrix


def draw_warps(n_images: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, _WARP, (n_images, 2, 2))


def with_copies(images: np.ndarray, distortion: str, warps: np.ndarray) -> np.ndarray:
    """Each float image, then its mirror image or its maps by I + warp and I - warp."""
    if distortion == "none":
        return images
    copies = np.empty((len(images), COPIES[distortion], *images.shape[1:]), images.dtype)
    copies[:, 0] = images
    if distortion == "mirror":
        copies[:, 1] = images[:, :, ::-1]
    else:
        for (original, first, second), warp in zip(copies, warps, strict=True):
            _warp(original, np.eye(2) + warp, first)
            _warp(original, np.eye(2) - warp, second)
    return copies.reshape(-1, *images.shape[1:])


def _warp(image: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    centre = (np.array(image.shape[:2]) - 1) / 2
    for channel in range(image.shape[2]):
        plane = image[..., channel]
        moved = affine_transform(plane, matrix, centre - matrix @ centre, order=1, mode="nearest")
        out[..., channel] = moved.clip(plane.min(), plane.max())  # keeps a flat image exactly flat
