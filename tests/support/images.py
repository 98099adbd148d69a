"""A small picture, each format and mode that Pillow can store it in, and how Pillow and Ingot read it."""

import ctypes
import io

import numpy as np
from PIL import Image, ImageOps

from ingot._frames import borrow_frame


def picture(mode="RGB"):
    noise = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
    image = Image.fromarray(noise).resize((53, 37), Image.Resampling.BICUBIC)
    if mode == "I;16":
        return Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16) * 257)
    if mode == "CMYK":
        return Image.frombytes(mode, image.size, image.tobytes())
    return image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)


def encoded(kind, mode="RGB", **options):
    file = io.BytesIO()
    picture(mode).save(file, kind, **options)
    return file.getvalue()


def read(source):
    """The pixels that Ingot takes from a path or a Pillow image."""
    borrowed = borrow_frame(source, "rgb", None, "cpu", copy=False)
    height, width = borrowed.frame.height, borrowed.frame.width
    pixels = ctypes.string_at(borrowed.frame.planes[0], height * width * 3)
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 3)


def as_pillow_shows(path):
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # converting would clip 16 bits of grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(on_white.convert("RGB"))


KINDS = [
    *(("JPEG", mode, {}) for mode in ["RGB", "L", "CMYK"]),
    ("JPEG", "RGB", {"progressive": True}),
    *(("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]),
    ("PNG", "P", {"transparency": 3}),
    *(("BMP", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]),
    *(("PPM", mode, {}) for mode in ["1", "L", "RGB", "I;16"]),
    *(("TIFF", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]),
    ("TIFF", "CMYK", {}),
    ("TIFF", "RGB", {"compression": "jpeg"}),
    ("GIF", "P", {}),
    *(("JPEG2000", mode, {}) for mode in ["L", "RGB", "I;16"]),
    *((kind, "RGB", {}) for kind in ["TGA", "SGI", "PCX", "QOI", "DDS"]),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
    ("WEBP", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (53, 37))]}),
]
