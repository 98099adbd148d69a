"""Live sources: HLS, RTSP cameras that come and go, recordings, and stopping."""

import json
import os
import shutil
import socket
from collections import Counter
from pathlib import Path
from signal import SIGINT, SIGKILL
from types import SimpleNamespace

import cv2
import pytest

from tests.support.cameras import PLACES, BackgroundRun, encode, http_server, place_of, rtsp_server
from tests.support.results import contents, film, gauge_model, paint

RECORD = ["--draw", "out", "--save-labels", "out", "--save-coco", "out/boxes.json"]
REFUSALS = 7  # of a camera that is starting again; together they take 10 s


@pytest.fixture(scope="module")
def engine(command, tmp_path_factory):
    if not json.loads(command("doctor", "--json").stdout)["video"] or not shutil.which("ffmpeg"):
        pytest.skip("this needs video, and the ffmpeg program")
    folder = tmp_path_factory.mktemp("engine")
    command("build", gauge_model(folder / "m.onnx"), "--effort", 0, "--threads", 1, cwd=folder)
    with pytest.MonkeyPatch.context() as environment:
        environment.delenv("http_proxy", raising=False)
        yield folder / "m.ingot"


def in_order(count):
    return [frame % PLACES for frame in range(count)]


def frames_in(video):
    capture = cv2.VideoCapture(str(video))
    return sum(1 for _ in iter(capture.grab, False))


def coco_places(path):
    return [place_of(item["bbox"][2]) for item in json.loads(path.read_text())]


def playlist(seconds, count, *, ends=False):
    segments = [f"#EXTINF:{seconds},\n/{seconds}s{number}.ts" for number in range(count)]
    lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{seconds}", "#EXT-X-MEDIA-SEQUENCE:0", *segments]
    return "\n".join([*lines, "#EXT-X-ENDLIST\n" * ends]).encode()


class Broadcaster:
    """Each playlist gains a segment whenever it is asked for, which FFmpeg does once in a segment's time."""

    def __init__(self, folder):
        self.folder, self.asked = folder, Counter()
        for seconds in (1, 10):
            encode(600, "-f", "segment", "-segment_time", seconds, folder / f"{seconds}s%d.ts")

    def __call__(self, path, _headers):
        name = Path(path).stem
        self.asked[name] += 1
        asked = self.asked[name]
        if path.endswith(".ts"):
            return (self.folder / path[1:]).read_bytes()
        if name == "master":
            variants = [f"#EXT-X-STREAM-INF:BANDWIDTH={rate}\nvariant{rate}.m3u8\n" for rate in (1, 2)]
            return "".join(["#EXTM3U\n", *variants]).encode()
        if name == "outage":
            return 503 if 2 <= asked <= 4 else playlist(1, max(3, asked - 1))
        if name == "frozen":
            return playlist(1, 2)
        if name == "long":
            return playlist(10, asked)
        return playlist(
            1,
            3 if name == "finished" else asked + 2,
            ends=name == "finished" or (name == "ending" and asked > 1),
        )


@pytest.fixture(scope="module")
def watched(engine, tmp_path_factory):
    """Runs on all the streams, begun together so that they share their waiting."""
    folder, connections = tmp_path_factory.mktemp("live"), Counter()

    def frames_for(name):
        connections[name] += 1
        if name == "reboot" and connections[name] <= 1 + REFUSALS:
            return 15 if connections[name] == 1 else 0
        return 0 if name == "late" and connections[name] <= 3 else 600

    broadcaster = Broadcaster(folder)
    with http_server(broadcaster) as web, rtsp_server(frames_for) as camera:
        playlists = ["steady", "unsized", "master", "outage", "frozen", "long", "ending", "finished"]
        urls = {name: f"http://{web}/{name}.m3u8" for name in playlists}
        urls |= {name: f"rtsp://{camera}/{name}" for name in ("reboot", "late", "killed")}
        options = {"frozen": ["--timeout", 0.5], "long": ["--timeout", 5]}
        runs = {
            name: BackgroundRun(folder / name, engine, url, *RECORD, *options.get(name, []))
            for name, url in urls.items()
        }
        try:
            yield SimpleNamespace(**runs, urls=urls, asked=broadcaster.asked)
        finally:
            for run in runs.values():
                run.process.kill()
                run.process.wait()


# ---- HLS ----


@pytest.mark.slow
@pytest.mark.parametrize("name", ["steady", "unsized", "master"])
def test_a_live_playlist_gives_every_frame_and_ctrl_c_completes_its_files(watched, name):
    run = getattr(watched, name).stop_after(45, SIGINT)
    assert run.places == in_order(len(run.rows)) == coco_places(run.folder / "out/boxes.json")
    assert frames_in(run.folder / "out/stream.mp4") == len(run.rows)
    assert run.messages == []


@pytest.mark.slow
def test_after_an_outage_a_playlist_goes_on_where_it_was(watched):
    run = watched.outage.stop_after(45, SIGINT)
    assert run.places == in_order(len(run.rows))
    assert [row["timestamp_ms"] for row in run.rows] == [100 * i for i in range(len(run.rows))]
    assert ["reconnecting" in line for line in run.messages] == [True, False]


@pytest.mark.slow
def test_a_playlist_that_stands_still_times_out_and_repeats_nothing(watched):
    run = watched.frozen
    run.wait_until(lambda: any("(--timeout); reconnecting" in line for line in run.messages))
    asked = watched.asked["frozen"]
    run.wait_until(lambda: watched.asked["frozen"] > asked + 1)
    run.stop_after(0, SIGINT)
    assert run.places == in_order(20)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("finished", 30), ("ending", 40)])
def test_a_playlist_with_an_end_ends(watched, name, count):
    run = getattr(watched, name)
    assert (run.process.wait(120), run.messages, run.places) == (0, [], in_order(count))


# ---- Cameras ----


@pytest.mark.slow
def test_a_recording_survives_a_kill_and_a_restart(engine, watched):
    run = watched.killed.stop_after(40, SIGKILL)
    out, count, places = run.folder / "out", len(run.rows), run.places
    assert frames_in(out / "stream.mp4") >= count - 12
    assert coco_places(out / "boxes.json")[:count] == places
    before = contents(out)
    assert not any(name.startswith(".") for name in before)

    again = BackgroundRun(run.folder, engine, watched.urls["killed"], *RECORD).stop_after(3, SIGINT)
    before["boxes-2.json"] = before.pop("boxes.json")
    assert before.items() <= contents(out).items()
    assert frames_in(out / "stream-2.mp4") == len(again.rows)
    assert coco_places(out / "boxes.json") == again.places


@pytest.mark.slow
def test_a_camera_that_is_not_up_yet_is_waited_for(watched):
    run = watched.late.stop_after(10, SIGINT)
    assert run.places == [row["frame"] % PLACES for row in run.rows]
    assert ["trying again" in line for line in run.messages[:2]] == [True, False]


@pytest.mark.slow
def test_a_camera_is_picked_up_after_a_long_outage(watched):
    run = watched.reboot.stop_after(25, SIGINT)
    assert sum("warning" in line for line in run.messages) == 1
    assert run.places == [(row["frame"] - 15 * (row["frame"] >= 15)) % PLACES for row in run.rows]
    assert run.rows[-1]["timestamp_ms"] > 10_000
    assert frames_in(run.folder / "out/stream.mp4") == len(run.rows)


@pytest.mark.slow
def test_segments_that_are_longer_than_the_timeout_are_no_silence(watched):
    run = watched.long.stop_after(190, SIGINT)
    assert (run.places, run.messages) == (in_order(len(run.rows)), [])


@pytest.mark.parametrize(
    ("reply", "cause"), [(401, "401"), (403, "403"), (404, "404"), (b"<html>Log in</html>\n", "no video")]
)
def test_what_cannot_succeed_fails_at_once(command, engine, reply, cause):
    with http_server(lambda *_: reply) as web:
        [message] = command("run", engine, f"http://me:wrong@{web}/live", status=1).stderr.splitlines()
    assert cause in message


def test_only_a_run_on_a_camera_waits_for_a_dead_url(command, engine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/live"
        lines = [
            ["run", engine, url + "/clip.MP4?key=1"],
            ["run", engine, url, "--reconnects", 1],
            ["verify", engine, engine.with_suffix(".onnx"), "--data", url],
            ["bench", engine, "--input", url],
        ]
        for line in lines:
            assert "Connection refused" in command(*line, status=1, timeout=60).stderr


@pytest.mark.parametrize("name", ["unsized.ts", "unsized.jpg"])
def test_a_file_that_is_served_without_its_length_is_read_once(engine, tmp_path, name):
    is_video = name.endswith(".ts")
    body = encode(50, "-f", "mpegts", "-") if is_video else paint(tmp_path / name, 0).read_bytes()
    with http_server(lambda *_: body) as web:
        run = BackgroundRun(tmp_path, engine, f"http://{web}/{name}")
        assert (run.process.wait(60), run.places) == (0, in_order(50 if is_video else 1))


def test_dash_is_read_unless_it_is_live(command, engine, tmp_path):
    encode(30, "-f", "dash", "-seg_duration", 1, tmp_path / "whole.mpd")
    manifest = (tmp_path / "whole.mpd").read_text()
    (tmp_path / "live.mpd").write_text(manifest.replace('type="static"', 'type="dynamic"'))
    with http_server(lambda path, _: contents(tmp_path).get(path[1:], 404)) as web:
        assert len(command("run", engine, f"http://{web}/whole.mpd", "--json").stdout.splitlines()) == 30
        assert "HLS playlist" in command("run", engine, f"http://{web}/live.mpd", status=1, timeout=60).stderr


def test_bare_mjpeg_is_not_taken_for_its_first_frame(engine, tmp_path):
    body = encode(20, "-c:v", "mjpeg", "-pix_fmt", "yuvj420p", "-q:v", 1, "-f", "mjpeg", "-")
    with http_server(lambda *_: body) as web:
        run = BackgroundRun(tmp_path, engine, f"http://{web}/v.mjpeg")
        assert (run.process.wait(60), run.places) == (0, in_order(20))


# ---- Ctrl-C on other sources ----


@pytest.mark.parametrize("name", ["unopened.ts", "unopened", "silent.ts"])
def test_ctrl_c_ends_the_wait_for_a_pipe(engine, tmp_path, name):
    os.mkfifo(tmp_path / name)
    run = BackgroundRun(tmp_path, engine, film(tmp_path / "v.mp4", 1), name)
    if name.startswith("silent"):
        with (tmp_path / name).open("wb"):
            run.stop_after(1, SIGINT)
    else:
        run.stop_after(1, SIGINT)
    assert run.messages == ["ingot: cancelled"]


def test_a_video_is_read_from_a_pipe(engine, tmp_path):
    os.mkfifo(tmp_path / "pipe.ts")
    run = BackgroundRun(tmp_path, engine, "pipe.ts")
    (tmp_path / "pipe.ts").write_bytes(encode(50, "-f", "mpegts", "-"))
    assert (run.process.wait(60), run.places) == (0, in_order(50))


@pytest.mark.parametrize("mark", ["", ".partial"])
def test_ctrl_c_keeps_the_results_of_a_file_but_replaces_none(command, engine, tmp_path, mark):
    line = [engine, "v.h264", "--draw", "out", "--save-coco", "out/boxes.json"]
    (tmp_path / "v.h264").write_bytes(encode(PLACES, "-f", "h264", "-") * 2000)
    if mark:
        command("run", *line, "--max-frames", 3, cwd=tmp_path)
    before = contents(tmp_path / "out")
    run = BackgroundRun(tmp_path, *line).stop_after(5, SIGINT)
    after = contents(tmp_path / "out")
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {f"v{mark}.mp4", f"boxes{mark}.json"}
    assert frames_in(tmp_path / f"out/v{mark}.mp4") == len(run.rows)
    assert coco_places(tmp_path / f"out/boxes{mark}.json") == in_order(len(run.rows))
