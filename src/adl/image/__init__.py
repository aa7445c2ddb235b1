"""Image restoration with dictionaries learned from the damaged image, and patch utilities."""

from adl.image.denoising import denoise, estimate_noise, estimate_sigma
from adl.image.inverse.deblurring import deblur
from adl.image.inverse.defects import bad_pixels
from adl.image.inverse.inpainting import inpaint
from adl.image.inverse.sensing import Measurements, recover, sense
from adl.image.noise.model import Noise
from adl.image.patches import average_patches, extract_patches, iter_patches

__all__ = [
    "Measurements",
    "Noise",
    "average_patches",
    "bad_pixels",
    "deblur",
    "denoise",
    "estimate_noise",
    "estimate_sigma",
    "extract_patches",
    "inpaint",
    "iter_patches",
    "recover",
    "sense",
]
