"""AVIF and HEIC. Pillow reads and writes AVIF through another library; HEIC files are put together here."""

import shutil
import struct
import subprocess

import numpy as np
import pytest
from PIL import Image

import ingot
from tests.support.images import as_pillow_shows, encoded, read
from tests.support.video_signals import BT601, BT709, BT2020, in_nits, pq, to_yuv

TILE = 64
COLOURS = np.array([[200, 40, 40], [40, 180, 60], [40, 60, 200], [128, 128, 128]])


@pytest.mark.parametrize(("mode", "orientation"), [("L", 1), ("RGBA", 1), *(("RGB", n) for n in range(1, 9))])
def test_avif(tmp_path, mode, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    (tmp_path / "a.jpg").write_bytes(encoded("AVIF", mode, exif=exif, subsampling="4:4:4"))
    assert abs(read(tmp_path / "a.jpg").astype(int) - as_pillow_shows(tmp_path / "a.jpg")).max() <= 1


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def full_box(name, *parts, version=0, flags=0):
    return box(name, struct.pack(">I", version << 24 | flags), *parts)


def hevc_frames(folder, yuv, bits):
    """The codec's configuration box, and a flat frame of each colour."""
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is not installed")
    samples = np.repeat(np.round(yuv), [TILE**2, TILE**2 // 4, TILE**2 // 4], axis=1)
    form, kind = ("yuv420p", "u1") if bits == 8 else ("yuv420p10le", "<u2")
    line = f"ffmpeg -v error -f rawvideo -pix_fmt {form} -s {TILE}x{TILE} -i - -c:v libx265 -x265-params"
    line += " lossless=1:keyint=1:log-level=none:pools=none v.mp4"
    subprocess.run(line.split(), input=samples.astype(kind).tobytes(), cwd=folder, check=True)
    file = (folder / "v.mp4").read_bytes()
    at = file.index(b"hvcC") - 4
    sizes = np.frombuffer(file, ">u4", 2 + len(yuv), file.index(b"stsz") + 8).tolist()
    ends = file.index(b"mdat") + 4 + np.cumsum([0, *([sizes[0]] * len(yuv) if sizes[0] else sizes[2:])])
    frames = [file[ends[i] : ends[i + 1]] for i in range(len(yuv))]
    return file[at : at + int.from_bytes(file[at : at + 4], "big")], frames


def grid(configuration, tiles, size, coding, turns):
    """Two rows of two tiles, as a phone stores a photograph. Item 1 is the grid."""
    items = [struct.pack(">BBBBHH", 0, 0, 1, 1, *size[::-1]), *tiles]
    properties = [
        configuration,
        full_box(b"ispe", struct.pack(">II", TILE, TILE)),
        box(b"colr", b"nclx", struct.pack(">HHHB", *coding)),
        full_box(b"ispe", struct.pack(">II", *size[::-1])),
        box(b"irot", bytes([turns])),
    ]
    owned = struct.pack(">IH4B", 5, 1, 3, 3, 4, 0x85)
    owned += b"".join(struct.pack(">H4B", number, 3, 0x81, 2, 3) for number in range(2, 6))
    head = box(b"ftyp", b"heic\0\0\0\0mif1heic")
    starts = len(head) + 8 + np.cumsum([0, *map(len, items)])
    places = [struct.pack(">HHHII", i + 1, 0, 1, starts[i], len(item)) for i, item in enumerate(items)]
    kinds = [
        full_box(b"infe", struct.pack(">HH4sx", i + 1, 0, b"hvc1" if i else b"grid"), version=2, flags=i > 0)
        for i in range(5)
    ]
    meta = full_box(
        b"meta",
        full_box(b"hdlr", bytes(4), b"pict", bytes(13)),
        full_box(b"pitm", b"\0\1"),
        full_box(b"iloc", b"\x44\0\0\5", *places),
        full_box(b"iinf", b"\0\5", *kinds),
        full_box(b"iref", box(b"dimg", struct.pack(">6H", 1, 4, 2, 3, 4, 5))),
        box(b"iprp", box(b"ipco", *properties), full_box(b"ipma", owned)),
    )
    return head + box(b"mdat", *items) + meta


@pytest.mark.parametrize(
    ("bits", "standard", "is_full", "turns"),
    [(8, "bt601", True, 3), (8, "bt709", False, 0), (10, "bt709", True, 1), (10, "pq", False, 2)],
)
def test_a_heic_grid_is_joined_cropped_and_turned(tmp_path, bits, standard, is_full, turns):
    signal = pq(np.array([in_nits(colour) for colour in COLOURS])) if standard == "pq" else COLOURS / 255
    shares, numbers = {
        "bt601": (BT601, (1, 13, 6)),
        "bt709": (BT709, (1, 13, 1)),
        "pq": (BT2020, (9, 16, 9)),
    }[standard]
    yuv = to_yuv(signal, shares, bits, is_full)
    file = grid(*hevc_frames(tmp_path, yuv, bits), (100, 120), (*numbers, is_full << 7), turns)
    (tmp_path / "a.HEIC").write_bytes(file)
    expected = COLOURS.reshape(2, 2, 3).repeat(TILE, 0).repeat(TILE, 1)[:100, :120]
    error = read(tmp_path / "a.HEIC") - np.rot90(expected, turns)
    assert abs(error).max() <= 2, np.unique(error)


def test_a_file_that_is_cut_short_is_named_and_nothing_is_printed(tmp_path, capfd):
    whole = encoded("AVIF")
    for size in range(12, len(whole), 37):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(ingot.IngotError, match="cut: cannot read this AVIF"):
            read(tmp_path / "cut")
    assert capfd.readouterr() == ("", "")
