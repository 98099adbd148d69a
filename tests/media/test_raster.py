"""Transparency, depth and colour profiles, by path and as Pillow images."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from onnx.helper import make_node
from PIL import Image, ImageCms

import ingot
from tests.support import save_model
from tests.support.images import KINDS, as_pillow_shows, encoded, picture, read

GREY = np.asarray(picture("L"))
RGB = np.asarray(picture())
RGBA = np.asarray(picture("RGBA"))


def png(samples, **chunks):
    """Of 16 bits, which Pillow writes only in grey."""
    height, width, channels = np.atleast_3d(samples).shape
    header = struct.pack(">IIBBxxx", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    file = b"\x89PNG\r\n\x1a\n"
    for name, data in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        file += struct.pack(">I", len(data)) + name.encode() + data
        file += struct.pack(">I", zlib.crc32(name.encode() + data))
    return file


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def packed_tiff(samples, bits):
    """Its first bytes of pixels are replaced, and the tag that says how many bits each has."""
    digits = np.unpackbits(samples.astype(">u2").view(np.uint8).reshape(*samples.shape, 2), axis=2)
    rows = np.packbits(digits[..., -bits:].reshape(len(samples), -1), axis=1).tobytes()
    file, tag = tiff(samples.astype("<u2")), struct.pack("<HHI", 258, 3, 1)
    file = file.replace(tag + b"\x10", tag + bytes([bits]))
    return file[: -2 * samples.size] + rows


def deep(samples, bits):
    return samples.astype(np.uint16) << bits - 8 | samples.astype(np.uint16) >> 16 - bits


def as_rgb(samples):
    return np.broadcast_to(np.atleast_3d(samples), (*samples.shape[:2], 3))


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        (tmp_path / "picture").write_bytes(contents)
        return tmp_path / "picture"

    return save


# ---- Transparency ----

ALPHA = RGBA[..., 3:] / 255
ON_WHITE = RGBA[..., :3] * ALPHA + 255 * (1 - ALPHA)
PREMULTIPLIED = np.dstack([(RGBA[..., :3] * ALPHA).round(), RGBA[..., 3]]).astype(np.uint8)
TRANSPARENT = {
    "PNG": encoded("PNG", "RGBA"),
    "PNG of 16 bits": png(deep(RGBA, 16)),
    "WebP": encoded("WEBP", "RGBA", lossless=True),
    "TIFF": encoded("TIFF", "RGBA"),
    "TIFF, premultiplied": tiff(PREMULTIPLIED, photometric="rgb", extrasamples=["assocalpha"]),
    "TIFF of 16 bits": tiff(deep(RGBA, 16), photometric="rgb", extrasamples=["unassalpha"], tile=(16, 32)),
    "Targa": encoded("TGA", "RGBA"),
    "JPEG 2000": encoded("JPEG2000", "RGBA"),
}


@pytest.mark.parametrize("name", TRANSPARENT)
def test_what_is_transparent_lies_on_white(saved, name):
    assert abs(read(saved(TRANSPARENT[name])) - ON_WHITE).max() <= 0.5


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGB"), ("PNG", "L"), ("PNG", "P"), ("GIF", "P")])
def test_a_transparent_colour(saved, kind, mode):
    image = picture(mode)
    key = image.getpixel((5, 5))
    clear = np.atleast_3d(np.asarray(image) == key).all(axis=2, keepdims=True)
    expected = np.where(clear, 255, image.convert("RGB"))
    path = saved(encoded(kind, mode, transparency=key))
    np.testing.assert_array_equal(read(path), expected)
    with Image.open(path) as opened:
        np.testing.assert_array_equal(read(opened), expected)


# ---- Depth ----

SIGNED = (GREY.astype(np.int32) * 256 - 32768).astype(np.int16)
TOLD = {
    "sBIT, low bits": (png(deep(GREY, 12), sBIT=b"\x0c"), GREY),
    "sBIT, high bits": (png(deep(GREY, 12) << 4, sBIT=b"\x0c"), GREY),
    "sBIT, colour": (png(deep(RGB, 10), sBIT=b"\x0a" * 3), RGB),
    "MaxSampleValue": (tiff(deep(GREY, 14), extratags=[(281, "H", 1, 16383)]), GREY),
    "BitsPerSample": (packed_tiff(deep(GREY, 12), 12), GREY),
    "maxval": (b"P5 53 37 1023\n" + deep(GREY, 10).astype(">u2").tobytes(), GREY),
    "dark, and widened from 8 bits": (png(deep(GREY // 16, 16)), GREY // 16),
    "black": (png(GREY * 0), GREY * 0),
    "full": (png(RGB.astype(np.uint16) * 256 + 7), RGB),
    "signed": (tiff(SIGNED), GREY),
    "signed, big-endian": (tiff(SIGNED, byteorder=">", compression="zlib", rowsperstrip=5), GREY),
    "signed bytes": (tiff((GREY - 128).view(np.int8)), GREY),
    "16 bits in 32": (tiff(deep(GREY, 16).astype(np.int32)), GREY),
    "white is zero": (tiff(~deep(GREY, 16), photometric="miniswhite"), GREY),
    "planes": (tiff(deep(RGB, 16).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), RGB),
    "a band of infrared": (tiff(RGBA, photometric="rgb", extrasamples=["unspecified"]), RGBA[..., :3]),
    "no data": (tiff(np.where(GREY < 99, np.nan, GREY / 255).astype("f4")), GREY * (GREY >= 99)),
    "PFM": (b"PF\n53 37\n-1.0\n" + (RGB[::-1] / 255).astype("<f4").tobytes(), RGB),
    **{kind: (tiff((RGB / 255).astype(kind), photometric="rgb"), RGB) for kind in ("f2", "f4", "f8")},
}


@pytest.mark.parametrize("name", TOLD)
def test_a_depth_that_can_be_told(saved, name):
    contents, expected = TOLD[name]
    np.testing.assert_array_equal(read(saved(contents)), as_rgb(expected))


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.onnx"
    return save_model(path, [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, *GREY.shape]}, ["y"])


@pytest.mark.parametrize(
    ("contents", "bits"),
    [
        *((png(deep(GREY, bits)), bits) for bits in (10, 12, 14)),
        (tiff(GREY.astype(np.uint16) << 4), 12),
        (tiff(SIGNED >> 4), 12),
        (tiff(GREY.astype(np.float32)), 8),
        (b"P5 53 37 65535\n" + deep(GREY, 12).astype(">u2").tobytes(), 12),
    ],
    ids=range(7),
)
def test_a_depth_that_cannot_be_told_is_asked_for(saved, identity, contents, bits):
    path = saved(contents)
    engine = ingot.load(identity, scale=1, bit_depth=bits)
    with Image.open(path) as opened:
        for source in (path, opened):
            with pytest.raises(ingot.InputError, match=f"--bit-depth {bits}"):
                read(source)
            np.testing.assert_array_equal(engine.predict(source).outputs["y"][0, 0], GREY)


def test_the_engine_keeps_the_depth_for_every_command(command, saved, identity, tmp_path):
    path, engine = saved(png(deep(GREY, 12))), tmp_path / "m.ingot"
    for bits, expected in ((12, GREY), (16, GREY >> 4)):
        command("build", identity, "-o", engine, "--scale", 1, "--bit-depth", bits, "--effort", 0)
        command("run", engine, path, "--save", tmp_path / "y.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy")[0, 0], expected)
    command("verify", engine, identity, "--data", path)


# ---- Colour profiles ----


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def icc(kind, colours, connection, **tags):
    tags["wtpt"] = b"XYZ \0\0\0\0" + fixed(0.9642, 1, 0.8249)
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name.encode() + struct.pack(">II", start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(body), 0x02100000, kind, colours, connection, b"acsp"
    )
    return (header + fixed(0.9642, 1, 0.8249)).ljust(128, b"\0") + table + body


def curve(gamma):
    return b"curv" + struct.pack(">4xIH", 1, round(gamma * 256))


def rgb_profile(gamma, *primaries):
    tags = {f"{c}XYZ": b"XYZ \0\0\0\0" + fixed(*xyz) for c, xyz in zip("rgb", primaries, strict=True)}
    return icc(b"mntr", b"RGB ", b"XYZ ", **tags, **{f"{c}TRC": curve(gamma) for c in "rgb"})


def press_profile():
    """Each ink darkens, and has a hue of its own in Lab. Together they make black."""
    inks = np.indices((2,) * 4).reshape(4, -1).T
    lab = [255, 128, 128] + inks @ [[-55, -50, -60], [-65, 60, -10], [-15, -10, 70], [-120, 0, 0]]
    ramp = bytes(range(256))
    table = (
        b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).ravel()) + ramp * 4 + lab.astype("u1").tobytes() + ramp * 3
    )
    return icc(b"prtr", b"CMYK", b"Lab ", A2B0=table)


LINEAR = rgb_profile(1, (0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141))
PROPHOTO = rgb_profile(1.8, (0.7977, 0.2880, 0), (0.1352, 0.7119, 0), (0.0313, 0.0001, 0.8249))
ADOBE = rgb_profile(2.2, (0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446))
P3 = rgb_profile(2.2, (0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))


@pytest.mark.parametrize(
    ("kind", "mode", "profile"),
    [
        *((kind, "RGB", PROPHOTO) for kind in ("JPEG", "PNG", "TIFF", "WEBP")),
        ("PNG", "RGB", LINEAR),
        ("JPEG", "L", icc(b"mntr", b"GRAY", b"XYZ ", kTRC=curve(1))),
        *((kind, "CMYK", press_profile()) for kind in ("JPEG", "TIFF")),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_profile_far_from_srgb_is_applied(saved, kind, mode, profile):
    path = saved(encoded(kind, mode, icc_profile=profile))
    with Image.open(path) as stored:
        shown = ImageCms.profileToProfile(
            stored, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        assert abs(np.asarray(shown, int) - stored.convert("RGB")).max() > 30
        assert abs(np.asarray(shown, int) - read(path)).max() <= 1
        np.testing.assert_array_equal(read(stored), read(path))


@pytest.mark.parametrize("profile", [ADOBE, P3, PROPHOTO[:150], press_profile()], ids=range(4))
def test_a_profile_near_srgb_or_of_no_use_leaves_the_pixels_as_training_reads_them(saved, profile):
    path = saved(encoded("JPEG", icc_profile=profile))
    np.testing.assert_array_equal(read(path), as_pillow_shows(path))


# ---- Pillow ----


@pytest.mark.filterwarnings("ignore:.*only the first")
@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_a_pillow_image_is_its_file(saved, kind, mode, options):
    exif = Image.Exif()
    exif[274] = 6
    path = saved(encoded(kind, mode, **options, exif=exif))
    with Image.open(io.BytesIO(path.read_bytes())) as opened:  # by path, Pillow scrambles a turned TIFF
        for _ in range(2):  # the first has loaded it
            np.testing.assert_array_equal(read(opened), read(path))


@pytest.mark.parametrize("name", ["MaxSampleValue", "BitsPerSample", "maxval", "signed", "no data"])
def test_a_deep_pillow_image_is_its_file(saved, name):
    contents, expected = TOLD[name]
    with Image.open(saved(contents)) as opened:
        np.testing.assert_array_equal(read(opened), as_rgb(expected))
