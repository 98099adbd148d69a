"""Image files, Pillow images and arrays as the library's frames."""

import ctypes
import dataclasses
import io
import os
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from . import _abi
from ._dlpack import DeviceArray, SupportsDLPack, borrow_device_array
from ._errors import InputError, OptionError
from ._native import LONGEST_PATH, FilePath, Handle, check, encode_path, library, quoted
from ._tensors import Array

# Bytes per pixel of the formats that have one plane.
_PACKED = {"rgb": 3, "bgr": 3, "rgba": 4, "gray": 1, "yuyv": 2, "yuv444": 3}

# Tags of TIFF, and so of EXIF.
_BITS_PER_SAMPLE, ORIENTATION, _MAX_SAMPLE_VALUE = 258, 274, 281


@runtime_checkable
class PillowImage(Protocol):
    """The part of PIL.Image.Image that is used here, so that Pillow stays optional."""

    @property
    def mode(self) -> str: ...

    def convert(self, mode: str) -> object: ...


@dataclasses.dataclass(frozen=True)
class EncodedImage:
    """The contents of an image file."""

    contents: bytes


class EngineInput(NamedTuple):
    """What a picture is read for."""

    engine: ctypes.c_void_p | None = None
    position: int = 0


Bytes = bytes | bytearray | memoryview
Picture = FilePath | Bytes | EncodedImage | PillowImage | Array | SupportsDLPack


class BorrowedFrame(NamedTuple):
    frame: _abi.Frame
    owner: object  # keeps the pixels alive


def _from_file(file: FilePath | EncodedImage, target: EngineInput) -> BorrowedFrame:
    image = Handle(library.ingot_image_free)
    frame = ctypes.byref(image.pointer)
    if isinstance(file, EncodedImage):
        check(library.ingot_image_decode_for(*target, file.contents, len(file.contents), frame))
    else:
        check(library.ingot_image_read_for(*target, encode_path(file), frame))
    return BorrowedFrame(ctypes.cast(image.pointer, ctypes.POINTER(_abi.Frame)).contents, image)


def _path_or_contents(given: bytes) -> bytes | EncodedImage:
    """Every image format has a null or a line break, in its header or in its pixels."""
    is_text = 0 < len(given) <= LONGEST_PATH and b"\0" not in given and b"\n" not in given
    return given if is_text and (given.isascii() or os.path.lexists(given)) else EncodedImage(given)


def _with_dense_rows(pixels: Array) -> Array:
    """A crop of a larger picture has gaps only between rows, which a pitch describes. Others are copied."""
    in_place = pixels[0].flags.c_contiguous and pixels.strides[0] >= pixels[0].size
    return pixels if in_place else pixels.copy(order="C")


def _packed_size(shape: tuple[int, ...], pixel_format: str) -> tuple[int, int]:
    channels = _PACKED[pixel_format]
    if len(shape) not in (2, 3) or (shape[2:] or (1,)) != (channels,):
        raise InputError(
            f"a frame in {pixel_format} has the shape (height, width, {channels}), not {shape}; "
            "set pixel_format if it is in another format"
        )
    if pixel_format == "yuyv" and shape[1] % 2:
        raise InputError(f"a frame in yuyv has an even width, not {shape[1]}")
    return shape[0], shape[1]


def _planar_size(shape: tuple[int, ...], pixel_format: str) -> tuple[int, int]:
    if len(shape) != 2 or shape[0] % 3 or shape[1] % 2:
        raise InputError(
            f"a frame in {pixel_format} has the shape (height * 3 / 2, width), both even, not {shape}; "
            "set pixel_format if it is in another format"
        )
    return shape[0] // 3 * 2, shape[1]


def _describe(pixels: Array | DeviceArray, pixel_format: str, color: str | None) -> _abi.Frame:
    """All but where the pixels are."""
    if pixels.dtype != np.uint8:
        raise InputError(f"a frame must be uint8, not {pixels.dtype}; for a prepared tensor, use run()")
    height, width = (_packed_size if pixel_format in _PACKED else _planar_size)(pixels.shape, pixel_format)
    if not (0 < height < 2**31 and 0 < width < 2**31):
        raise InputError(f"a frame cannot be {height}x{width} pixels")
    return _abi.Frame(_abi.PIXEL_FORMATS.index(pixel_format), height, width, _abi.COLORS.index(color))


def _from_array(pixels: Array, pixel_format: str, color: str | None = None) -> BorrowedFrame:
    frame = _describe(pixels, pixel_format, color)
    # Each row of an I420 array's lower third holds two rows of chroma, and no pitch describes a gap there.
    pixels = np.ascontiguousarray(pixels) if pixel_format == "i420" else _with_dense_rows(pixels)
    frame.planes[0] = pixels.ctypes.data
    frame.pitches[0] = 0 if pixels.flags.c_contiguous else pixels.strides[0]
    return BorrowedFrame(frame, pixels)


def _in_a_mode_of_tiff(image: Any) -> Any:
    is_deep = image.mode.startswith(("I", "F"))
    if is_deep or (image.mode in ("L", "LA", "RGB", "RGBA", "CMYK") and "transparency" not in image.info):
        return image
    if image.mode in ("L", "La"):
        return image.convert("LA")
    return image.convert("RGB" if image.mode in ("1", "YCbCr", "HSV", "LAB", "RGBX") else "RGBA")


def _from_pillow(image: Any, target: EngineInput) -> BorrowedFrame:
    """All but plain pixels go to the library as a TIFF file, so that its rules for files hold for them."""
    image.load()  # which turns a TIFF upright, and drops the tag
    exif = image.getexif()
    tags = {ORIENTATION: exif[ORIENTATION]} if exif.get(ORIENTATION) in range(2, 9) else {}
    profile = image.info.get("icc_profile")
    if image.mode == "RGB" and not (tags or profile or "transparency" in image.info):
        return _from_array(np.asarray(image), "rgb")
    if highest := 4095 if exif.get(_BITS_PER_SAMPLE) == 12 else exif.get(_MAX_SAMPLE_VALUE):
        tags[_MAX_SAMPLE_VALUE] = highest
    file = io.BytesIO()
    _in_a_mode_of_tiff(image).save(file, "TIFF", compression="raw", tiffinfo=tags, icc_profile=profile)
    return _from_file(EncodedImage(file.getvalue()), target)


def _check_choice(name: str, value: str | None, choices: tuple[str | None, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise OptionError(f"{name} is {quoted(value)}; it must be one of {', '.join(filter(None, choices))}")


def borrow_frame(
    picture: Picture,
    pixel_format: str,
    color: str | None,
    device: str,
    copy: bool,
    target: EngineInput = EngineInput(),  # noqa: B008
) -> BorrowedFrame:
    """The rest are for an array. Files and Pillow images know their format, and are always copied."""
    _check_choice("pixel_format", pixel_format, _abi.PIXEL_FORMATS)
    _check_choice("color", color, _abi.COLORS)
    if isinstance(picture, Bytes):
        return _from_file(_path_or_contents(bytes(picture)), target)
    if isinstance(picture, str | os.PathLike | EncodedImage):
        return _from_file(picture, target)
    if isinstance(picture, np.ndarray):
        return _from_array(picture.copy() if copy else picture, pixel_format, color)
    if pixels := borrow_device_array(picture, "the frame", device, copy):
        frame = _describe(pixels, pixel_format, color)
        frame.planes[0] = pixels.address
        return BorrowedFrame(frame, pixels)
    if not isinstance(picture, PillowImage):
        raise InputError(
            f"a frame is a path, an image file's bytes, a Pillow image or a uint8 array, "
            f"not a {type(picture).__name__}"
        )
    return _from_pillow(picture, target)
