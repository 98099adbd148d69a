"""No secret in a URL is printed or stored."""

import base64
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import ingot
from tests.compatibility.test_kept_files import read_sections, replace_section
from tests.support import ROOT
from tests.support.cameras import http_server
from tests.support.results import contents, film, gauge_model, paint

SHOWN = {
    "rtsp://me:Hunter2@10.0.0.5:554/Streaming/Channels/101": "rtsp://10.0.0.5:554/Streaming/Channels/101",
    "rtsp://Hunter2@camera.local/h264/ch1/main/av_stream": "rtsp://camera.local/h264/ch1/main/av_stream",
    "rtsp://me:Hun@ter:2@[::1]:554/main": "rtsp://[::1]:554/main",
    "rtmp://host/live/Hunter2": "rtmp://host/live/***",
    "rtmp://host/live/4711/main": "rtmp://host/live/***",
    "http://host/user=me&password=Hunter2&channel=1": "http://host/***",
    "http://host/video.cgi?user=me&pwd=Hunter2#Hunter2": "http://host/video.cgi",
    "srt://host:9000?passphrase=Hunter2": "srt://host:9000",
    "http://host/video?user=me@work&pwd=Hunter2": "http://***",
    "rtsp://me:Hun/ter2@host/main": "rtsp://***",
    "rtsp://me:12/Hunter2@host/main": "rtsp://***",
    "rtsp://me:x@Hun?ter2@host/main": "rtsp://***",
    "rtsp://me:Hun#ter2@host/main": "rtsp://***",
    "rtsp://me:Hun ter2@host/main": "rtsp://host/main",
    "rtsp://me:12 Hunter2@host/main": "rtsp://host/main",
    "rtsp://me: Hunter2@host/main": "rtsp://host/main",
    "rtsp://me:12/3 Hunter2@host/main": "rtsp://***",
    "rtsp://me:Hunter2/main": "rtsp://***",
    "RTSP://me:Hunter2@host": "RTSP://host",
    "rstp://me:Hunter2@host": "rstp://host",
    "rtsp:/me:Hunter2@host/Hunter2": "rtsp:/host/***",
    "rtsp//me:Hunter2@host": "rtsp//host",
    "rtsp:me:Hunter2@host": "rtsp:host",
    "me:Hunter2@host/main": "***@host/***",
    "me:Hun/ter2@host/main": "***",
    "me:Hunter2@rtsp://host": "***@rtsp:/***",
    "host/video?pwd=Hunter2": "host/***",
    "10.0.0.5/live/Hunter2": "10.0.0.5/***",
    "ingest.example.com/app/Hunter2": "ingest.example.com/***",
    "camera.local/Hunter2": "camera.local/***",
}
MISTYPED = [
    "rtspt://me:Hunter2@127.0.0.1/main",
    "rtsp:/me:Hunter2@127.0.0.1/main.mp4",
    "me:Hun=ter2@127.0.0.1/Hunter2.npy",
    "127.0.0.1/video?pwd=Hunter2",
    "rtsp://127.0.0.1:Hun/ter2@127.0.0.1/main",
]


def leaks(text):
    return "Hun" in text or "ter2" in text


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    ingot.build(gauge_model(folder / "m.onnx"), folder / "m.ingot", effort=0, threads=1)
    return folder / "m.ingot"


@pytest.mark.parametrize(("url", "shown"), SHOWN.items())
def test_only_what_is_known_to_be_harmless_is_shown(url, shown):
    assert ingot.redact(url) == shown == ingot.redact(shown)
    assert (
        ingot.redact(f"cannot read '{url}': --source={url}\n") == f"cannot read '{shown}': --source={shown}\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "/model.0/conv:0",
        "icon@2x.png",
        "x=1x3x?x?",
        "runs.v2/a.jpg",
        ".local/a.jpg",
        "backbone.net/Relu_1",
        "rtsp://cam:554 is down; write to admin@example.com",
        "rtsp://cam:8554 icon@2x.png",
        "tools:1.2@sha256:ab",
        "rtsp: or http:",
        "a:=b",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert ingot.redact(text) == text


def test_files_with_names_like_urls_are_files(command, engine, tmp_path):
    names = ["12:30@gate 1.png", "get?id=7.png", "10.0.0.5/a.png", "www.example.com/a.png"]
    for name in names:
        paint(tmp_path / name)
    process = command("run", engine, *names, "--json", cwd=tmp_path)
    assert [json.loads(line)["source"] for line in process.stdout.splitlines()] == names


def test_the_server_gets_the_secrets_and_no_result_does(command, engine, tmp_path, monkeypatch):
    if not ingot.doctor()["video"]:
        pytest.skip("this build has no video")
    monkeypatch.delenv("http_proxy", raising=False)
    video, key = film(tmp_path / "v.mkv", 1).read_bytes(), base64.b64encode(b"me:Hun@ter2").decode()

    def answer(path, headers):
        return video if "Hunter2" in path or headers["Authorization"] == f"Basic {key}" else 401

    with http_server(answer) as web:
        urls = [f" HTTP://me:Hun@ter2@{web}/main\r", f"http://{web}/live/Hunter2"]
        urls += [f"http://{web}/video?channel={number}&pwd=Hunter2" for number in (1, 2)]
        (tmp_path / "in").mkdir()
        (tmp_path / "in/list.txt").write_text("\n".join(urls))
        (tmp_path / "in/config.json").write_text(json.dumps({"sources": urls}))
        record = ["--draw", "out", "--save-labels", "out", "--save-coco", "out/boxes.json", "--json"]
        for given in (urls, ["--input-list", "in/list.txt"], ["--config", "in/config.json"]):
            process = command("run", engine, *given, *record, cwd=tmp_path)
            sources = sorted(json.loads(line)["source"] for line in process.stdout.splitlines())
            assert sources == [f"http://{web}/{end}" for end in ("live/***", "main", "video", "video (2)")]
        report = ["--iterations", 1, "--warmup", 0, "--report", "out/r.html", "--json"]
        printed = command("bench", engine, "--input", urls[1], *report, cwd=tmp_path).stdout
        printed += str(ingot.verify(engine, engine.with_suffix(".onnx"), data=f"x={urls[2]}"))
    assert not leaks(printed + process.stderr)
    written = contents(tmp_path / "out")
    assert [name for name, data in written.items() if leaks(name) or b"ter2" in data] == []


@pytest.mark.parametrize("url", MISTYPED)
def test_no_error_holds_a_secret(command, engine, tmp_path, url):
    (tmp_path / "list.txt").write_text(url)
    lines = [
        [url],
        ["run", url],
        ["run", engine, url],
        ["run", engine, "--input", url],
        ["run", engine, "--input-list", tmp_path / "list.txt"],
        ["run", engine, "--threads", url],
        ["run", engine, "--config", url],
        ["inspect", engine, url],
        ["verify", engine, engine.with_suffix(".onnx"), "--data", url],
        ["measure", "--frames", 1, "--idle-seconds", 0, "--", url],
    ]
    for line in lines:
        process = command(*line, status=None, cwd=tmp_path)
        assert process.returncode in {1, 2}
        assert not leaks(process.stdout + process.stderr), line


def test_a_config_file_that_a_password_breaks_is_not_quoted(command, engine, tmp_path):
    (tmp_path / "c.json").write_text('{"sources": ["rtsp://me:x"Hunter2@127.0.0.1/main"]}')
    message = command("run", engine, "--config", tmp_path / "c.json", status=None).stderr
    assert "not valid JSON at line 1, column" in message
    assert not leaks(message)


@pytest.mark.parametrize("option", ["--draw", "--save-coco", "--output-dir"])
def test_a_url_names_no_file(command, engine, tmp_path, option):
    paint(tmp_path / "a.png")
    process = command(
        "run", engine, "a.png", option, "rtsp://me:Hunter2@127.0.0.1/live", status=2, cwd=tmp_path
    )
    assert f"{option} cannot be a URL, as rtsp://127.0.0.1/live is" in process.stderr
    assert list(contents(tmp_path)) == ["a.png"]


def test_pythons_exceptions_hold_no_secret(engine):
    url = "rtsp://me:Hunter2@127.0.0.1/live/Hunter2"
    with ingot.load(engine) as loaded:
        calls = [
            lambda: ingot.load(url),
            lambda: ingot.load(url + "\0"),
            lambda: ingot.build(Path(url)),
            lambda: loaded.predict(url),
            lambda: loaded.predict(np.zeros((8, 8, 3), np.uint8), conf=url),
            lambda: ingot.decode([np.zeros((1, 1, 6))], (8, 8), sidecar=url),
        ]
        for call in calls:
            with pytest.raises((ingot.IngotError, OSError), match=r"127\.0\.0\.1/live/\*\*\*") as raised:
                call()
            assert not leaks(repr(raised.value) + str(raised.value))


def test_measure_passes_a_url_on_but_reports_it_without_its_secret():
    url = "http://127.0.0.1/video?pwd=Hunter2"
    program = f"import sys; sys.exit('opened ' + sys.argv[1] if len(sys.argv[1]) == {len(url)} else 0)"
    with pytest.raises(ingot.SystemCallError) as raised:
        ingot.measure([sys.executable, "-c", program, url, f"--source={url} 2"], frames=1, idle_seconds=0)
    [report] = raised.value.reports
    assert report["argv"][2:] == [program, "http://127.0.0.1/video", "--source=http://127.0.0.1/video"]
    assert report["stderr"] == "opened http://127.0.0.1/video\n"


def test_inspect_hides_what_an_earlier_release_recorded(command, tmp_path):
    engine = shutil.copy(ROOT / "tests/compatibility/format-1/int8.ingot", tmp_path)
    config = json.loads(read_sections(engine)["config"][1])
    config["calib"] = ["photos", "x=http://me:Hunter2@host/Hunter2.mp4"]
    replace_section(engine, "config", json.dumps(config).encode())
    assert ingot.inspect(engine)["config"] == config | {"calib": ["photos", "x=http://host/***"]}
    assert not leaks(command("inspect", engine).stdout)
