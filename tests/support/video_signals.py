"""The formulas of ITU-R BT.601, BT.709, BT.2020 and BT.2100, from a scene's colours to a video's samples."""

import numpy as np

BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # red's and blue's shares of luma
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def to_yuv(rgb, shares, bits, is_full=False):
    """From 0-1. The last axis holds the components."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    luma = shares[0] * red + (1 - sum(shares)) * green + shares[1] * blue
    yuv = np.stack([luma, (blue - luma) / (2 - 2 * shares[1]), (red - luma) / (2 - 2 * shares[0])], axis=-1)
    if is_full:
        return yuv * (2**bits - 1) + np.array([0, 1, 1]) * 2 ** (bits - 1)
    return (yuv * [219, 224, 224] + [16, 128, 128]) * 2 ** (bits - 8)


def pq(nits):
    power = (nits / 10000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    """For a screen of 1,000 nits."""
    scene = (nits / 1000) ** (1 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


def in_nits(colour):
    return BT709_TO_BT2020 @ (np.asarray(colour) / 255) ** 2.4 * 203
