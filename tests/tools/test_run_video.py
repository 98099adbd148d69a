"""`ingot run` on video files, and on streams that these tests serve on the loopback address."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from tests.support import ROOT, save_model

HEIGHT, WIDTH = 48, 64
PRIMARIES = np.eye(3, dtype=np.uint8) * 200


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)


@pytest.fixture(scope="module")
def colours(command, tmp_path_factory):
    """An engine that tells which primary colour a frame has most of."""
    if not json.loads(command("doctor", "--json").stdout)["video"]:
        pytest.skip("this build has no video")
    folder = tmp_path_factory.mktemp("engine")
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["y"])]
    save_model(folder / "m.onnx", nodes, {"x": ["n", 3, 8, 8]}, ["y"])
    command("build", "m.onnx", "--task", "classify", "--scale", 25, "--effort", 0, cwd=folder)
    return folder / "m.ingot"


@pytest.fixture
def ffmpeg(colours):
    """ffmpeg(options, ...) runs that program; text is split into words, and paths are not."""
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is not installed")

    def run(*parts, data=None):
        words = [word for part in parts for word in (part.split() if isinstance(part, str) else [part])]
        return subprocess.run(["ffmpeg", "-v", "error", *words], input=data, stdout=-1, check=True).stdout

    return run


def rows(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def winners(answers):
    return [answer["classes"][0]["class"] for answer in answers]


def by_source(answers):
    sources = sorted({answer["source"] for answer in answers})
    return [[answer for answer in answers if answer["source"] == source] for source in sources]


def write_video(path, length, codec="mp4v"):
    """Red, green, blue, red..., at 10 frames a second."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, (WIDTH, HEIGHT))
    for i in range(length):
        writer.write(np.full((HEIGHT, WIDTH, 3), PRIMARIES[i % 3][::-1]))
    writer.release()
    return path


def read_video(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return np.array(frames)


def seen_by_the_model(command, video, size, *options):
    model = video.parent / "identity.onnx"
    save_model(model, [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, *size]}, ["y"])
    line = ["run", model, video, "--scale", 1, "--max-frames", 1, "--save", video.parent / "y.npy", "--json"]
    [row] = rows(command(*line, *options))
    assert (row["height"], row["width"]) == size
    return np.load(video.parent / "y.npy")[0].transpose(1, 2, 0)


# ---- Files ----


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1")])
def test_frames_come_in_order_with_their_times(command, colours, tmp_path, name, codec):
    write_video(tmp_path / name, 20, codec).rename(tmp_path / "12:30 é")
    process = command("run", colours, "12:30 é", "--json", cwd=tmp_path)
    answers = rows(process)
    assert [(a["frame"], a["timestamp_ms"]) for a in answers] == [(i, 100 * i) for i in range(20)]
    assert winners(answers) == [i % 3 for i in range(20)]
    assert process.stderr == ""
    assert "frame 19 at 1.90 s" in command("run", colours, "12:30 é", cwd=tmp_path).stdout


def test_a_folder_of_videos_and_images_with_every_kind_of_result(command, colours, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    before = write_video(folder / "a.mp4", 7).read_bytes()
    (folder / "b.mp4").write_text("not a video")
    Image.new("RGB", (9, 9), "blue").save(folder / "c.png")
    line = ["run", colours, folder, "--draw", folder, "--save-labels", tmp_path / "labels", "--top-k", 1]
    process = command(*line, "--max-frames", 5, "--json", status=1)
    assert [winners(answers) for answers in by_source(rows(process))] == [[0, 1, 2, 0, 1], [2]]
    assert "b.mp4: not an image" in process.stderr
    assert all(line.startswith("ingot: ") for line in process.stderr.splitlines())
    assert {path.name for path in folder.iterdir()} == {"a.mp4", "a-2.mp4", "b.mp4", "c.png", "c-2.png"}
    assert (folder / "a.mp4").read_bytes() == before

    plain, drawn = read_video(folder / "a.mp4")[:5].astype(int), read_video(folder / "a-2.mp4")
    changed = (abs(plain - drawn) > 12).any(axis=3).mean(axis=(1, 2))
    assert ((changed > 0.05) & (changed < 0.7)).all()
    assert cv2.VideoCapture(str(folder / "a-2.mp4")).get(cv2.CAP_PROP_FPS) == pytest.approx(10)
    labels = sorted((tmp_path / "labels/a").iterdir())
    assert [(path.name, path.read_text().split()[1]) for path in labels[3:]] == [
        ("000003.txt", "0"),
        ("000004.txt", "1"),
    ]


# The weights of red and blue in luma.
MATRICES = {"smpte170m": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020nc": (0.2627, 0.0593)}


def to_rgb(yuv, matrix, is_full):
    red, blue = MATRICES[matrix]
    y, u, v = np.subtract(yuv, [0 if is_full else 16, 128, 128]) * (
        1 if is_full else 255 / np.array([219, 224, 224])
    )
    r, b = y + 2 * (1 - red) * v, y + 2 * (1 - blue) * u
    return np.array([r, (y - red * r - blue * b) / (1 - red - blue), b])


def flat_video(ffmpeg, path, yuv, pixels, tags):
    chroma = HEIGHT * WIDTH // {"420": 4, "422": 2, "444": 1}[pixels[3:6]]
    samples = np.repeat(yuv, [HEIGHT * WIDTH, chroma, chroma])
    samples = (samples * 4).astype("<u2") if "10" in pixels else samples.astype(np.uint8)
    source = f"-f rawvideo -pix_fmt {pixels} -s {WIDTH}x{HEIGHT} {tags} -i -"
    ffmpeg(source, f"-c:v ffv1 {tags}", path, data=samples.tobytes())
    return path


@pytest.mark.slow
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("matrix", MATRICES)
def test_the_matrix_and_range_are_the_videos(command, ffmpeg, tmp_path, matrix, levels, pixels):
    yuv = (170, 100, 160)
    video = flat_video(ffmpeg, tmp_path / "v.mkv", yuv, pixels, f"-colorspace {matrix} -color_range {levels}")
    seen = seen_by_the_model(command, video, (HEIGHT, WIDTH), "--color", "bt709-full")
    assert abs(seen - to_rgb(yuv, matrix, levels == "pc")).max() < 1.5


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p"])
def test_a_video_that_does_not_say_gets_the_engines_colour(command, ffmpeg, tmp_path, pixels):
    yuv = (170, 100, 160)
    video = flat_video(ffmpeg, tmp_path / "v.nut", yuv, pixels, "")
    assert (
        abs(seen_by_the_model(command, video, (HEIGHT, WIDTH)) - to_rgb(yuv, "smpte170m", False)).max() < 1.5
    )
    seen = seen_by_the_model(command, video, (HEIGHT, WIDTH), "--color", "bt709-full")
    assert abs(seen - to_rgb(yuv, "bt709", True)).max() < 1.5


@pytest.mark.parametrize(("pixels", "mode"), [("rgb24", "RGB"), ("bgra", "RGB"), ("gray", "L")])
def test_rgb_and_grey_of_an_odd_size(command, ffmpeg, colours, tmp_path, pixels, mode):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (33, 47, 3), np.uint8)).convert(mode)
    picture.save(tmp_path / "p.png")
    ffmpeg("-i", tmp_path / "p.png", f"-c:v rawvideo -pix_fmt {pixels}", tmp_path / "v.nut")
    np.testing.assert_allclose(
        seen_by_the_model(command, tmp_path / "v.nut", (33, 47)), picture.convert("RGB"), atol=1e-3
    )
    command("run", colours, tmp_path / "v.nut", "--draw", tmp_path)
    assert read_video(tmp_path / "v.mp4").shape == (1, 34, 48, 3)


def display_matrix(a, b, c, d):
    return np.array([a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30], ">i4").tobytes()


@pytest.mark.parametrize(
    "matrix",
    [
        (0, 1, -1, 0),
        (0, -1, 1, 0),
        (-1, 0, 0, -1),
        (-1, 0, 0, 1),
        (1, 0, 0, -1),
        (0, 1, 1, 0),
        (0, -1, -1, 0),
    ],
)
def test_turned_and_mirrored_video_is_as_ffmpeg_shows_it(command, ffmpeg, tmp_path, matrix):
    video = tmp_path / "v.mp4"
    ramps = np.stack([*np.indices((HEIGHT, WIDTH)) * 3, np.full((HEIGHT, WIDTH), 99)], 2).astype(np.uint8)
    ffmpeg(
        f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -i - -c:v mpeg4 -q:v 1", video, data=ramps.tobytes()
    )
    before, _, after = video.read_bytes().rpartition(display_matrix(1, 0, 0, 1))
    video.write_bytes(before + display_matrix(*matrix) + after)
    shown = Image.open(io.BytesIO(ffmpeg("-i", video, "-f image2pipe -c:v png -")))
    assert abs(seen_by_the_model(command, video, shown.size[::-1]) - shown).max() < 8


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
@pytest.mark.parametrize("harm", ["cut short", "damaged"])
def test_a_harmed_file_gives_its_frames_and_fails(command, ffmpeg, colours, tmp_path, name, harm):
    video = tmp_path / name
    ffmpeg("-f lavfi -i testsrc=d=4:s=160x120 -c:v mpeg4 -q:v 2 -g 1 -movflags faststart", video)
    content = video.read_bytes()
    middle = content.index(b"\0\0\1\xb6", len(content) // 2) + 500
    video.write_bytes(
        content[:middle] + (b"" if harm == "cut short" else bytes(200) + content[middle + 200 :])
    )
    process = command("run", colours, video, "--draw", tmp_path / "out", "--json", status=1)
    assert f"{name}: it is {harm}" in process.stderr
    assert len(process.stderr.splitlines()) == 1
    assert len(read_video(tmp_path / "out/v.mp4")) == len(rows(process)) >= 45


def test_sound_is_neither_a_video_nor_the_end_of_one(command, ffmpeg, colours, tmp_path):
    ffmpeg("-f lavfi -i sine=d=3", tmp_path / "sound.mp4")
    assert "holds no video" in command("run", colours, tmp_path / "sound.mp4", status=1).stderr
    ffmpeg(
        "-i",
        tmp_path / "sound.mp4",
        "-i",
        write_video(tmp_path / "v.mp4", 4),
        "-c copy",
        tmp_path / "both.mp4",
    )
    assert winners(rows(command("run", colours, tmp_path / "both.mp4", "--json"))) == [0, 1, 2, 0]


def peak_memory(results, *arguments):
    """In KiB, when the last result has been printed but the process is still there, held by a pipe."""
    with start(*arguments) as process:
        assert all(process.stdout.readline() for _ in range(results))
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    return int(status.split("VmHWM:")[1].split()[0])


@pytest.mark.slow
def test_memory_does_not_grow_with_length(colours, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    rest = [tmp_path / "pipe", "--draw", tmp_path / "out"]
    short, long = (peak_memory(n, colours, write_video(tmp_path / "v.mp4", n), *rest) for n in (200, 4000))
    assert long - short < 2000


# ---- Streams ----

MULTIPART = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=cut\r\n\r\n"


def jpeg_part(colour):
    jpeg = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), tuple(PRIMARIES[colour])).save(jpeg, "JPEG")
    return b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (
        jpeg.tell(),
        jpeg.getvalue(),
    )


@contextmanager
def serving(*handlers):
    """Gives an address at which each connection gets the next handler(send, ended), and later ones are closed
    at once; and a list that grows with each connection."""
    ended, connections, threads = threading.Event(), [], []

    def answer(connection, handler):
        with connection, suppress(OSError):
            connection.recv(65536)
            handler(connection.sendall, ended)

    def accept():
        with suppress(OSError):
            for i in count():
                connections.append(server.accept()[0])
                handler = handlers[i] if i < len(handlers) else lambda *_: None
                threads.append(threading.Thread(target=answer, args=(connections[-1], handler)))
                threads[-1].start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threads.append(threading.Thread(target=accept))
        threads[0].start()
        try:
            yield f"127.0.0.1:{server.getsockname()[1]}", connections
        finally:
            ended.set()
            server.shutdown(socket.SHUT_RDWR)
            for thread in threads:
                thread.join()


def camera(colour, length=None, *, hangs=False):
    def handler(send, ended):
        send(MULTIPART)
        for _ in range(length) if length else count():
            send(jpeg_part(colour))
            if ended.wait(0.005):
                break
        if hangs:
            ended.wait()

    return handler


def start(*arguments):
    line = [os.environ["INGOT_COMMAND"], "run", *map(str, arguments), "--json"]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hangs", "reason"), [(False, "reconnecting until stopped"), (True, "no frame came for 1 s")]
)
def test_a_lost_stream_is_joined_again(command, colours, hangs, reason):
    with serving(camera(0, 60, hangs=hangs), *[camera(2)] * 5) as (address, _):
        url = f"http://me:secret@{address}/live"
        process = command("run", colours, url, "--timeout", 1 if hangs else 500, "--max-frames", 90, "--json")
    answers = rows(process)
    assert reason in process.stderr
    assert "secret" not in process.stdout + process.stderr
    assert winners(answers) == [0 if answer["frame"] < 60 else 2 for answer in answers]
    assert (winners(answers)[0], answers[-1]["frame"]) == (0, 89)
    assert all(
        a["frame"] < b["frame"] and a["timestamp_ms"] <= b["timestamp_ms"] for a, b in pairwise(answers)
    )


def test_a_stream_that_stays_lost_fails_but_keeps_its_files(command, colours, tmp_path):
    with serving(camera(1, 40)) as (address, connections):
        line = ["run", colours, f"http://{address}", "--reconnects", 2, "--timeout", 500, "--draw", tmp_path]
        process = command(*line, "--json", status=1)
    assert len(connections) == 3
    assert len(read_video(tmp_path / "stream.mp4")) == len(rows(process)) > 0


def test_a_url_that_never_answers_is_not_tried_again_without_reconnects(command, colours):
    with serving(lambda _, ended: ended.wait()) as (address, connections):
        line = ["run", colours, f"http://{address}", "--timeout", 0.5, "--reconnects", 0]
        assert "--timeout" in command(*line, status=1).stderr
    assert len(connections) <= 1


def test_a_slow_reader_gets_the_newest_frames(colours):
    """Nothing reads the results until the stream has been taken, so the command is soon stuck printing."""
    taken = threading.Event()

    def burst(send, _ended):
        send(MULTIPART + jpeg_part(0) * 2999 + jpeg_part(2))

    with (
        serving(burst, lambda *_: taken.set()) as (address, _),
        start(colours, f"http://{address}", "--reconnects", 1, "--timeout", 500) as process,
    ):
        assert taken.wait(600)
        output, messages = process.communicate()
    answers = [json.loads(line) for line in output.splitlines()]
    assert (answers[-1]["frame"], winners(answers)[-1]) == (2999, 2)
    assert f"{3000 - len(answers)} of 3000 frames were dropped" in messages


def test_a_file_behind_a_url_loses_no_frame_and_ends(command, colours, tmp_path):
    content = write_video(tmp_path / "v.mkv", 300).read_bytes()
    reply = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(content), content)
    with serving(lambda send, _: send(reply)) as (address, _):
        answers = rows(command("run", colours, f"http://{address}/v.mkv", "--timeout", 500, "--json"))
    assert winners(answers) == [i % 3 for i in range(300)]


def interrupt_after(lines, *arguments):
    with start(*arguments) as process:
        printed = [process.stdout.readline() for _ in range(lines)]
        process.send_signal(signal.SIGINT)
        printed += process.stdout.readlines()
        messages = process.stderr.read()
    assert process.returncode == -signal.SIGINT
    return [json.loads(line) for line in printed], messages


@pytest.mark.parametrize("source", [camera(1), camera(1, 200, hangs=True)])
def test_ctrl_c_completes_the_files_of_a_stream(colours, tmp_path, source):
    with serving(source) as (address, _):
        answers, messages = interrupt_after(
            2, colours, f"http://{address}", "--draw", tmp_path, "--timeout", 1e5
        )
    assert "cancelled" not in messages
    assert [path.name for path in tmp_path.iterdir()] == ["stream.mp4"]
    assert len(read_video(tmp_path / "stream.mp4")) == len(answers)


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile http://{}/a.ts\n",
        "ffconcat version 1.0\nfile other.mp4\n",
    ],
)
def test_a_file_opens_nothing_else(command, colours, tmp_path, name, text):
    write_video(tmp_path / "other.mp4", 2)
    with serving() as (address, connections):
        (tmp_path / name).write_text(text.format(address))
        process = command("run", colours, tmp_path / name, status=1)
    assert (connections, process.stdout) == ([], "")


def test_a_url_opens_no_file(command, colours, tmp_path):
    url = "file://" + str(write_video(tmp_path / "v.mp4", 2))
    assert "by its path" in command("run", colours, url, status=1).stderr


def test_the_shared_video(command, colours, data, tmp_path):
    video = data / "video/car-detection.mp4"
    line = ["run", data / "models/yolo11n_dynamic.onnx", video, "--imgsz", 192, "--draw", tmp_path, "--json"]
    answers = rows(command(*line))
    assert [answer["timestamp_ms"] for answer in answers] == [80 * i for i in range(377)]
    assert "car" in {found["label"] for answer in answers for found in answer["detections"]}
    drawn = cv2.VideoCapture(str(tmp_path / video.name))
    assert (drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.read()[1].shape) == (377, (432, 768, 3))


# ---- Several at once ----


@pytest.mark.parametrize(
    "options", [[], ["--threads", 3, "--streams", 3], ["--batch", "1,4", "--batch-wait-ms", 2]]
)
def test_each_of_many_videos_keeps_its_order_and_its_files(command, colours, tmp_path, options):
    lengths = [40 - 3 * i for i in range(10)]  # more than are open at once
    for i, length in enumerate(lengths):
        (tmp_path / str(i)).mkdir()
        write_video(tmp_path / f"{i}/v.mp4", length)
    line = [
        "run",
        colours.with_suffix(".onnx"),
        *sorted(tmp_path.iterdir()),
        "--task",
        "classify",
        "--scale",
        25,
    ]
    answers = rows(command(*line, "--save-labels", tmp_path / "out", "--json", *options))
    assert {answer["stream_id"] for answer in answers} <= {0, 1, 2}
    for i, (own, length) in enumerate(zip(by_source(answers), lengths, strict=True)):
        assert [answer["frame"] for answer in own] == list(range(length))
        assert winners(own) == [frame % 3 for frame in range(length)]
        assert len(list((tmp_path / f"out/{i}/v").iterdir())) == length


def test_numbered_results_follow_the_order_of_the_files(command, colours, tmp_path):
    videos = [write_video(tmp_path / f"{i}.mp4", 4) for i in range(2)]
    command("run", colours, *videos, "--threads", 2, "--streams", 2, "--output-dir", tmp_path / "out")
    outputs = [np.fromfile(tmp_path / f"out/Result_{i}/y.raw", np.float32) for i in range(8)]
    assert [output.argmax() for output in outputs] == [0, 1, 2, 0] * 2


def test_a_silent_camera_and_a_stuck_one_hold_up_no_other_source(colours, tmp_path):
    video = write_video(tmp_path / "v.mp4", 30)
    with (
        serving(lambda _, ended: ended.wait()) as (silent, _),
        serving(camera(0, 60, hangs=True)) as (stuck, _),
        serving(camera(1)) as (good, _),
    ):
        urls = [f"http://{address}" for address in (silent, stuck, good)]
        with start(colours, *urls, video, "--timeout", 1e5, "--draw", tmp_path / "out") as process:
            latest = dict.fromkeys([*urls[1:], str(video)], -1)
            while latest[urls[1]] < 50 or latest[urls[2]] < 100 or latest[str(video)] < 29:
                answer = json.loads(process.stdout.readline())
                assert answer["frame"] > latest[answer["source"]]
                latest[answer["source"]] = answer["frame"]
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"stream-2.mp4", "stream-3.mp4", "v.mp4"}
    assert read_video(tmp_path / "out/stream-3.mp4").mean(axis=(0, 1, 2)).argmax() == 1


def test_the_python_example(colours, tmp_path):
    videos = [write_video(tmp_path / f"{i}.mp4", 5 + i) for i in range(2)]
    line = [sys.executable, ROOT / "examples/cameras.py", colours, tmp_path / "absent.mp4", *videos]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.run(line, capture_output=True, text=True, check=True, env=environment)
    assert "absent.mp4" in process.stderr
    assert process.stdout.splitlines()[-1].startswith("11 frames")
