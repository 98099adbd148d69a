"""Video reaches the model as a player shows it. The oracles are the standards' formulas and the scenes."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from onnx.helper import make_node
from PIL import ExifTags, Image

import ingot
from tests.support import save_model
from tests.support.cameras import http_server
from tests.support.video_signals import BT601, BT709, BT2020, hlg, in_nits, pq, to_yuv

GREEN = np.array([64, 176, 96])


@pytest.fixture(autouse=True, scope="module")
def _needs_ffmpeg():
    if not ingot.doctor()["video"]:
        pytest.skip("this build has no video")
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is not installed")


def planes(rgb, shares, bits):
    luma, u, v = np.moveaxis(to_yuv(rgb, shares, bits).round(), -1, 0)
    samples = np.concatenate([luma, u[::2, ::2], v[::2, ::2]], axis=None)
    return samples.astype("u1" if bits == 8 else "<u2").tobytes()


def encode(path, frames, options="", shares=BT601, bits=8):
    height, width = frames[0].shape[:2]
    form = "yuv420p" if bits == 8 else "yuv420p10le"
    line = f"ffmpeg -v error -f rawvideo -pix_fmt {form} -s {width}x{height} -i - -c:v ffv1 {options}"
    data = b"".join(planes(frame, shares, bits) for frame in frames)
    subprocess.run([*line.split(), path], input=data, check=True)
    return path


def flat(colour, height=32, width=32):
    return np.full((height, width, 3), colour)


@pytest.fixture
def seen(command, tmp_path):
    """The size of a video's frames, and their pixels as a model of `size` gets them."""

    def run(video, size, *options):
        model = save_model(
            tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, *size]}, ["y"]
        )
        command("build", model, "--scale", 1, "--effort", 0, *options, cwd=tmp_path)
        process = command("run", tmp_path / "m.ingot", video, "--output-dir", tmp_path / "out", "--json")
        assert process.stderr == ""
        rows = [json.loads(line) for line in process.stdout.splitlines()]
        frames = [np.fromfile(f"{row['saved']}/y.raw", np.float32).reshape(3, *size) for row in rows]
        return (rows[0]["height"], rows[0]["width"]), np.array(frames).transpose(0, 2, 3, 1)

    return run


@pytest.mark.parametrize(
    ("size", "shares", "tags", "options"),
    [
        ((720, 1280), BT709, "", []),
        ((1080, 960), BT709, "", []),
        ((576, 720), BT601, "", []),
        ((640, 480), BT601, "", []),
        ((32, 32), BT709, "-color_primaries bt709", []),
        ((720, 1280), BT601, "-colorspace smpte170m", []),
        ((720, 1280), BT601, "", ["--color", "bt601-limited"]),
    ],
)
def test_a_matrix_that_is_not_stated(seen, tmp_path, size, shares, tags, options):
    video = encode(tmp_path / "v.mkv", [flat(GREEN / 255, *size)], tags, shares)
    assert abs(seen(video, (4, 4), *options)[1] - GREEN).max() <= 2


@pytest.mark.parametrize(("levels", "black", "spans"), [("tv", 16, [219, 224, 224]), ("pc", 0, 255)])
def test_the_ycgco_matrix(seen, tmp_path, levels, black, spans):
    signal = np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]) / 4 @ GREEN / 255
    data = np.uint8((signal * spans + [black, 128, 128]).round()).repeat([1024, 256, 256]).tobytes()
    line = (
        f"ffmpeg -v error -f rawvideo -s 32x32 -i - -c:v ffv1 -colorspace ycgco -color_range {levels} v.mkv"
    )
    subprocess.run(line.split(), input=data, cwd=tmp_path, check=True)
    assert abs(seen(tmp_path / "v.mkv", (4, 4))[1] - GREEN).max() <= 2


@pytest.mark.parametrize(("turn", "quarters"), [("rotate=90", 1), ("rotate=180", 2), ("rotate=270", 3)])
def test_a_turn_that_the_codec_states_holds_for_the_frames_after_it(seen, tmp_path, turn, quarters):
    """H.264 counts anticlockwise, and need say it only once."""
    scene = (np.indices((32, 48)) * [[[5]], [[1]]]).sum(axis=0)[..., None].repeat(3, axis=2)
    options = f"-c:v libx264 -qp 0 -bsf:v h264_metadata=display_orientation=insert:{turn}"
    upright = np.rot90(scene, quarters)
    size, frames = seen(encode(tmp_path / "v.ts", [scene / 255] * 3, options), upright.shape[:2])
    assert (size, len(frames)) == (upright.shape[:2], 3)
    assert abs(frames - upright).max() <= 2


def test_a_jpegs_turn_holds_for_that_frame_alone(command, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    for number, tags in enumerate([exif, b"", b""]):
        Image.new("RGB", (48, 32)).save(tmp_path / f"{number}.jpg", exif=tags)
    video = tmp_path / "v.avi"
    subprocess.run(["ffmpeg", "-v", "error", "-i", tmp_path / "%d.jpg", "-c", "copy", video], check=True)
    model = save_model(tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, 4, 4]}, ["y"])
    rows = command("run", model, video, "--scale", 1, "--json").stdout.splitlines()
    assert [json.loads(row)["width"] for row in rows] == [32, 48, 48]


@pytest.mark.parametrize(
    ("options", "width"),
    [
        ("-vf setsar=2", 128),
        ("-vf setsar=3/4", 48),
        ("-vf setsar=2 -pix_fmt yuv444p", 128),
        ("-aspect 2:1", 96),
    ],
)
def test_pixels_that_are_not_square(seen, tmp_path, options, width):
    def ramp(count):
        return np.tile((np.arange(count)[:, None] + 0.5) / count, (48, 1, 3))

    size, frames = seen(encode(tmp_path / "v.mkv", [ramp(64)], options), (48, width))
    assert size == (48, width)
    assert abs(frames - 255 * ramp(width)).max() <= 3


CURVES = {"smpte2084": pq, "arib-std-b67": hlg, "bt2020-10": lambda nits: (nits / 203) ** (1 / 2.4)}


def encode_wide(path, lights, transfer):
    tags = f"-colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer}"
    return encode(path, [flat(CURVES[transfer](light)) for light in lights], tags, BT2020, bits=10)


@pytest.mark.parametrize("transfer", CURVES)
def test_ordinary_colours_survive_hdr_and_a_wide_gamut(seen, tmp_path, transfer):
    colours = np.array([GREEN, [200, 120, 90], [128, 128, 128], [20, 20, 20]])
    _, frames = seen(encode_wide(tmp_path / "v.mkv", map(in_nits, colours), transfer), (4, 4))
    assert abs(frames - colours[:, None, None]).max() <= 3


@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_hdr_of_an_odd_size_and_unknown_primaries(seen, tmp_path, levels):
    samples = to_yuv(pq(in_nits(GREEN)), BT2020, 10, is_full=levels == "pc").round().astype("<u2")
    tags = f"-colorspace bt2020nc -color_primaries 3 -color_trc smpte2084 -color_range {levels}"
    line = f"ffmpeg -v error -f rawvideo -pix_fmt yuv420p10le -s 31x33 -i - -c:v ffv1 {tags} v.mkv"
    data = samples.repeat([33 * 31, 17 * 16, 17 * 16]).tobytes()
    subprocess.run(line.split(), input=data, cwd=tmp_path, check=True)
    size, frames = seen(tmp_path / "v.mkv", (4, 4))
    assert size == (33, 31)
    assert abs(frames - GREEN).max() <= 3


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_highlights_are_compressed_and_not_clipped(seen, tmp_path, transfer):
    lights = [np.full(3, nits) for nits in (150, 203, 400, 1000)]
    greys = seen(encode_wide(tmp_path / "v.mkv", lights, transfer), (4, 4))[1][:, 0, 0, 1]
    assert (np.diff(greys) > 0).all()
    assert greys[1] > 235
    assert greys[3] >= 254


@pytest.mark.parametrize("first", ["tff", "bff"])
def test_interlaced_frames_show_one_moment(seen, tmp_path, first):
    def moment(field):
        scene = flat(0.1, 48, 96)
        scene[:, 8 * field : 8 * field + 16] = 0.9
        return scene

    frames = [moment(2 * i) for i in range(5)]
    later_lines = slice(1 if first == "tff" else 0, None, 2)
    for i, frame in enumerate(frames):
        frame[later_lines] = moment(2 * i + 1)[later_lines]
    _, shown = seen(encode(tmp_path / "v.mkv", frames, f"-vf setfield={first}"), (48, 96))
    assert len(shown) == 5
    assert abs(shown - [255 * moment(2 * i) for i in range(5)]).max() <= 3


def test_what_is_transparent_in_an_animated_gif_is_white(seen, tmp_path):
    frames = [Image.new("RGBA", (16, 16)) for _ in range(3)]
    for i, frame in enumerate(frames):
        frame.paste("red", (4 * i, 0, 4 * i + 4, 16))
    frames[0].save(tmp_path / "v.gif", save_all=True, append_images=frames[1:], disposal=2)
    expected = np.where(np.array(frames)[..., 3:], np.array(frames)[..., :3], 255)
    np.testing.assert_array_equal(seen(tmp_path / "v.gif", (16, 16))[1], expected)


@pytest.mark.parametrize(
    "path", ["a.png", "a%20dog.png", "get?name=a.png", "get", "unsized.png", "unsized/snapshot"]
)
def test_an_image_at_a_url_is_read_as_its_file_is(seen, tmp_path, monkeypatch, path):
    monkeypatch.delenv("http_proxy", raising=False)
    stored = np.random.default_rng(0).integers(0, 256, (200, 300, 4), np.uint8)
    stored[..., 3] = np.where(stored[..., 3] < 128, 0, 255)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    with http_server(lambda asked, _: (tmp_path / "a.png").read_bytes() if asked[1:] == path else 404) as web:
        _, frames = seen(f"http://{web}/{path}", (300, 200))
    np.testing.assert_array_equal(frames, [np.rot90(np.where(stored[..., 3:], stored[..., :3], 255), -1)])


def test_the_engines_bit_depth_holds_for_a_url(seen, monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    body = cv2.imencode(".png", flat(16 * GREEN[::-1]).astype(np.uint16))[1].tobytes()
    with http_server(lambda *_: body) as web:
        assert (seen(f"http://{web}/a.png", (32, 32), "--bit-depth", 12)[1] == GREEN).all()


def test_a_drawing_has_the_shape_and_colours_of_the_scene(command, tmp_path):
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["f"])]
    nodes.append(make_node("Softmax", ["f"], ["y"]))
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y"])
    tags = "-vf setsar=2 -colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084"
    video = encode(tmp_path / "v.mkv", [flat(pq(in_nits(GREEN)), 160, 120)], tags, BT2020, bits=10)
    command("run", model, video, "--task", "classify", "--scale", 255, "--draw", tmp_path / "out")
    drawn = cv2.VideoCapture(str(tmp_path / "out/v.mp4")).read()[1]
    assert drawn.shape == (160, 240, 3)
    assert abs(drawn[-20:, -20:, ::-1] - GREEN).max() <= 5
