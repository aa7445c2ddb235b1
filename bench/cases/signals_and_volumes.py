"""Denoising a recording, a scan and a spectral cube."""

from functools import partial

import numpy as np

import adl
from bench.cases.image import psnr, with_noise
from bench.harness import Trial, data_path


def brain():
    return np.load(data_path("brain.npz"))["volume"].astype(float)


def scan(sigma):
    clean = brain()
    noisy = with_noise(clean, sigma)

    def bm4d():
        import bm4d

        return bm4d.bm4d(noisy, sigma)

    return Trial(
        ours=lambda: adl.image.denoise(noisy, sigma),
        peers={"bm4d": bm4d},
        quality=partial(psnr, clean=clean),
        quality_name="PSNR",
    )


def recording():
    """Ours is blind. The wavelets are given sigma, or a hard threshold tuned on the truth."""
    clean = np.load(data_path("ecg.npy")).astype(float)
    noisy = with_noise(clean, 0.1)

    def wavelets(**threshold):
        from skimage.restoration import cycle_spin, denoise_wavelet

        options = {"wavelet": "sym4", **threshold}
        return cycle_spin(noisy, denoise_wavelet, 31, func_kw=options)

    return Trial(
        ours=lambda: adl.image.denoise(noisy),
        peers={
            "cycle-spun BayesShrink": partial(wavelets, sigma=0.1, wavelet_levels=7),
            "cycle-spun, hard": partial(
                wavelets, sigma=0.07, wavelet_levels=5, method="VisuShrink", mode="hard"
            ),
        },
        quality=lambda result: 10 * np.log10(clean.var() / np.mean((result - clean) ** 2)),
        quality_name="SNR",
    )


def cube():
    clean = 255 * np.load(data_path("samson.npz"))["cube"].astype(float)
    noisy = with_noise(clean, 15)

    def band_by_band():
        return np.dstack([adl.image.denoise(band, 15) for band in np.moveaxis(noisy, 2, 0)])

    return Trial(
        ours=lambda: adl.image.denoise(noisy, 15, channel_axis=-1),
        peers={"adl, band by band": band_by_band},
        quality=partial(psnr, clean=clean),
        quality_name="PSNR",
    )


CASES = {
    **{f"denoise brain, sigma {sigma}": partial(scan, sigma) for sigma in (10, 20, 40)},
    "denoise ECG, noise of 0.1 mV": recording,
    "denoise Samson, sigma 15": cube,
}
