"""A small picture, and each format and mode that Pillow can store it in."""

import numpy as np
from PIL import Image


def picture(mode="RGB"):
    noise = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
    image = Image.fromarray(noise).resize((53, 37), Image.Resampling.BICUBIC)
    if mode == "I;16":
        return Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16) * 257)
    if mode == "CMYK":
        return Image.frombytes(mode, image.size, image.tobytes())
    return image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)


KINDS = [
    *(("JPEG", mode, {}) for mode in ["RGB", "L", "CMYK"]),
    ("JPEG", "RGB", {"progressive": True}),
    *(("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]),
    ("PNG", "P", {"transparency": 3}),
    *(("BMP", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]),
    *(("PPM", mode, {}) for mode in ["1", "L", "RGB", "I;16"]),
    *(("TIFF", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
    ("WEBP", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (53, 37))]}),
]
