"""Image restoration with dictionaries learned from the damaged image, and patch utilities."""

from adl.image.denoising import denoise, estimate_noise, estimate_sigma
from adl.image.inpainting import inpaint
from adl.image.noise.model import Noise
from adl.image.patches import average_patches, extract_patches, iter_patches
from adl.image.sensing import Measurements, recover, sense

__all__ = [
    "Measurements",
    "Noise",
    "average_patches",
    "denoise",
    "estimate_noise",
    "estimate_sigma",
    "extract_patches",
    "inpaint",
    "iter_patches",
    "recover",
    "sense",
]
