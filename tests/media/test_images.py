"""Image files against Pillow."""

import ctypes.util
import functools
import json
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import ingot
from tests.support.images import KINDS, as_pillow_shows, encoded, picture, read


@functools.cache
def skip_if_not_built(kind):
    if kind in ("WEBP", "TIFF") and kind not in str(ingot.doctor()).upper():
        pytest.skip(f"this build does not read {kind}")


@pytest.mark.filterwarnings("ignore:.*only the first")
@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_each_kind_is_known_by_its_content(tmp_path, kind, mode, options):
    skip_if_not_built(kind)
    path = tmp_path / "picture.JPG"
    picture(mode).save(path, kind, **options)
    np.testing.assert_array_equal(read(path), as_pillow_shows(path))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, kind, orientation):
    skip_if_not_built(kind)
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture().save(tmp_path / "turned", kind, exif=exif)
    picture().save(tmp_path / "plain", kind)
    expected = Image.fromarray(read(tmp_path / "plain"))
    expected.getexif()[0x0112] = orientation
    np.testing.assert_array_equal(read(tmp_path / "turned"), ImageOps.exif_transpose(expected))


def test_the_shared_images(data):
    paths = [path for path in (data / "images").rglob("*.*") if path.is_file()]
    assert len(paths) > 40
    for path in paths:
        np.testing.assert_array_equal(read(path), as_pillow_shows(path), err_msg=str(path))


def bmp(width, height, bits, compression, extra, pixels):
    header = struct.pack("<IiiHHIIiiII", 40, width, height, 1, bits, compression, len(pixels), 0, 0, 0, 0)
    start = 14 + len(header) + len(extra)
    return b"BM" + struct.pack("<III", start + len(pixels), 0, start) + header + extra + pixels


PALETTE = bytes(np.random.default_rng(1).integers(0, 256, 1024, np.uint8))
OS2_HEADER = b"BM" + struct.pack("<IIIIHHHH", 798, 0, 794, 12, 4, 1, 1, 8)
RARE_FILES = {
    "runs of 8 bits": bmp(5, 2, 8, 1, PALETTE, bytes([2, 7, 0, 3, 1, 2, 3, 0, 0, 0, 5, 9, 0, 1])),
    "runs of 4 bits": bmp(7, 2, 4, 2, PALETTE[:64], bytes([3, 0x12, 0, 4, 0x34, 0x56, 0, 0, 7, 0x9A, 0, 1])),
    "a palette of OS/2": OS2_HEADER + PALETTE[:768] + bytes([0, 1, 254, 255]),
    "a gap before the pixels": bmp(4, 2, 24, 0, bytes(2), PALETTE[:24]),
    "4 bits": bmp(7, 2, 4, 0, PALETTE[:64], PALETTE[64:72]),
    "padded rows": bmp(3, 4, 24, 0, b"", PALETTE[:48]),
    "no padding after the last row": bmp(3, 4, 24, 0, b"", PALETTE[:45]),
    "top-down": bmp(4, -2, 24, 0, b"", PALETTE[:24]),
    "masks": bmp(4, 2, 32, 3, struct.pack("<III", 0xFF000000, 0xFF0000, 0xFF00), PALETTE[:32]),
    "text bitmap": b"P1 3 2\n101\n0 1 0\n",
    "text grey": b"P2\n# a comment\n3 1 15\n0 7 15\n",
    "text colour": b"P3 1 2 255 1 2 3 250 251 252\n",
    "no newline at the end": b"P2 2 1 255 3 9",
}


@pytest.mark.parametrize("name", RARE_FILES)
def test_kinds_that_pillow_does_not_write(tmp_path, name):
    (tmp_path / "rare").write_bytes(RARE_FILES[name])
    np.testing.assert_array_equal(read(tmp_path / "rare"), as_pillow_shows(tmp_path / "rare"))


@pytest.mark.parametrize("widths", [(5, 5, 5), (5, 6, 5), (4, 4, 4)])
def test_a_16_bit_bitmap_repeats_each_colours_high_bits(tmp_path, widths):
    bits, shifts = np.array(widths), np.array([widths[1] + widths[2], widths[2], 0])
    masks = struct.pack("<III", *((1 << bits) - 1 << shifts)) if widths != (5, 5, 5) else b""
    (tmp_path / "a.bmp").write_bytes(bmp(4, -8, 16, 3 if masks else 0, masks, PALETTE[:64]))
    levels = np.frombuffer(PALETTE[:64], "<u2").reshape(8, 4, 1) >> shifts & (1 << bits) - 1
    np.testing.assert_array_equal(read(tmp_path / "a.bmp"), levels << 8 - bits | levels >> 2 * bits - 8)


@pytest.mark.parametrize("maximum", [100, 250, 254, 1023, 40000, 65534])
@pytest.mark.parametrize(("magic", "channels"), [(b"P5", 1), (b"P6", 3)])
def test_samples_are_scaled_to_the_nearest_level_or_the_next(tmp_path, magic, channels, maximum):
    samples = np.linspace(0, maximum, 1023).round().reshape(1, -1, channels)
    header = b"%s\n# 1 2 3\n%d 1 # 4\n\n#5\n%d\n" % (magic, samples.shape[1], maximum)
    (tmp_path / "a.ppm").write_bytes(header + samples.astype(">u2" if maximum > 255 else "u1").tobytes())
    assert np.abs(read(tmp_path / "a.ppm") - samples * 255 / maximum).max() < 1


@pytest.mark.parametrize("name", ["runs of 8 bits", "runs of 4 bits", "a palette of OS/2", "padded rows"])
def test_a_bitmap_that_lacks_its_last_pixel_is_an_error(tmp_path, name):
    (tmp_path / "a.bmp").write_bytes(RARE_FILES[name][:-4])
    with pytest.raises(ingot.FileFormatError, match=r"a\.bmp.*cut short"):
        read(tmp_path / "a.bmp")


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_a_file_cut_short_is_named_and_nothing_is_printed(tmp_path, capfd, kind, mode, options):
    whole, path = encoded(kind, mode, **options), tmp_path / "cut.img"
    for size in range(0, len(whole) * 9 // 10, max(len(whole) // 40, 1)):
        path.write_bytes(whole[:size])
        with pytest.raises(ingot.IngotError, match=r"cut\.img"):
            read(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_and_nothing_else(tmp_path, options):
    whole, path = encoded("JPEG", **options), tmp_path / "a.jpg"
    path.write_bytes(whole)
    expected = as_pillow_shows(path)
    for missing in (1, 2):
        path.write_bytes(whole[:-missing])
        np.testing.assert_array_equal(read(path), expected)
    for size in range(3, len(whole) - 2):
        path.write_bytes(whole[:size])
        with pytest.raises(ingot.FileFormatError, match="cut short"):
            read(path)


@pytest.mark.parametrize("options", ["-c:v pam", "-c:v dpx", "-c:v jpegls", "-c:v ljpeg -pix_fmt bgr24"])
def test_stills_that_only_ffmpeg_has(tmp_path, options):
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is not installed")
    line = f"ffmpeg -v error -i - {options} -f image2 still"
    subprocess.run(line.split(), input=encoded("PNG"), cwd=tmp_path, check=True)
    np.testing.assert_array_equal(read(tmp_path / "still"), picture())


def test_a_png_may_lack_its_end_chunk(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded("PNG")[:-12])
    np.testing.assert_array_equal(read(tmp_path / "a.png"), picture())


def test_the_preview_in_a_raw_file_is_not_taken_for_the_picture(tmp_path):
    (tmp_path / "a.dng").write_bytes(encoded("TIFF", tiffinfo={254: 1}))
    with pytest.raises(ingot.UnsupportedError, match="only a preview"):
        read(tmp_path / "a.dng")


def test_damage_inside_the_pixels_is_an_error(tmp_path):
    jpeg, png = encoded("JPEG"), encoded("PNG")
    for damaged in (jpeg[:-200] + jpeg[-2:], png[:200] + bytes(4) + png[204:]):
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(ingot.FileFormatError, match="damaged: cannot read"):
            read(tmp_path / "damaged")


def test_more_than_200_megapixels_are_refused(tmp_path):
    png, jpeg = encoded("PNG"), encoded("JPEG")
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + png[24:29]
    size_at = jpeg.index(b"\xff\xc0") + 5
    for huge in (
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
        jpeg[:size_at] + struct.pack(">HH", 20000, 20000) + jpeg[size_at + 4 :],
    ):
        (tmp_path / "huge").write_bytes(huge)
        with pytest.raises(ingot.UnsupportedError, match=r"huge.*20000x20000.*200 megapixels"):
            read(tmp_path / "huge")
    for huge in (bmp(20000, 20000, 8, 1, PALETTE, bytes(10**6)), b"P4 20000 20000 " + bytes(50 * 10**6)):
        (tmp_path / "huge").write_bytes(huge)
        with pytest.raises(ingot.FileFormatError, match=r"huge.*200 megapixels"):
            read(tmp_path / "huge")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"<!DOCTYPE html>", "web page"), (b"GIF89a", "cut short"), (b"hello", "not an image")],
)
def test_other_files_are_told_apart(tmp_path, content, message):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ingot.IngotError, match=rf"a\.jpg.*{message}"):
        read(tmp_path / "a.jpg")


@pytest.mark.parametrize(("library", "lost"), [("heif", {"AVIF", "HEIC"}), ("avfilter", set())])
def test_doctor_tells_of_a_library_that_does_not_load(command, tmp_path, library, lost):
    whole = ingot.doctor()
    if not whole["video"] or "HEIC" not in whole["image_formats"]:
        pytest.skip("this build lacks it anyway")
    (tmp_path / ctypes.util.find_library(library)).write_text("damaged")
    process = command("doctor", "--json", env={"LD_LIBRARY_PATH": str(tmp_path)})
    report = json.loads(process.stdout)
    assert set(whole["image_formats"]) - set(report["image_formats"]) == lost
    assert sum(advice.startswith(f"lib{library}") for advice in report["advice"]) == 1
