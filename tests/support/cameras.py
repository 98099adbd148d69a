"""Cameras and stream servers on the loopback address. A frame's brightness tells its place in the video."""

import json
import os
import re
import socketserver
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import numpy as np

from tests.support.results import SIDE

RATE = 10
PLACES = 40  # after which the brightness starts again


def encode(count, *output):
    """`count` frames as H.264, with a key frame each second."""
    levels = (np.arange(count) % PLACES * 6).astype(np.uint8)
    source = f"-f rawvideo -pix_fmt gray -s {SIDE}x{SIDE} -r {RATE} -i -"
    codec = f"-c:v libx264 -pix_fmt yuv420p -qp 4 -g {RATE} -sc_threshold 0"
    line = ["ffmpeg", "-v", "error", *source.split(), *codec.split(), *map(str, output)]
    return subprocess.run(line, input=levels.repeat(SIDE * SIDE).tobytes(), stdout=-1, check=True).stdout


def place_of(width):
    """Of the frame in which `gauge_model` found a box of this width."""
    return round((width - 4) * 10 / 6)


@contextmanager
def server_for(handler):
    class QuietServer(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 64

        def finish_request(self, request, client_address):
            with suppress(OSError):
                super().finish_request(request, client_address)

    with QuietServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def http_server(answer):
    """`answer(path, headers)` gives an error's number, or a body.

    An "unsized" path's has no length, and a "snapshot" is said to be an image.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = answer(self.path, self.headers)
            self.send_response(body if isinstance(body, int) else 200)
            if body == 401:
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            if "snapshot" in self.path:
                self.send_header("Content-Type", "image/jpeg")
            if isinstance(body, bytes) and "unsized" not in self.path:
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else b"")

        def log_message(self, *_):
            pass

    return server_for(Handler)


def rtsp_server(frames_for):
    """`frames_for(name)` says how many frames a new connection gets. With none, it is just closed."""
    units = [unit.rstrip(b"\0") for unit in encode(600, "-bf", 0, "-f", "h264", "-").split(b"\0\0\1")[1:]]
    description = "v=0\r\ns=-\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"

    class Handler(socketserver.StreamRequestHandler):
        def read_request(self):
            lines = iter(self.rfile.readline, b"")
            return b"".join(iter(lambda: next(lines, b"\r\n"), b"\r\n")).decode()

        def handle(self):
            request = self.read_request()
            count = frames_for(request.split()[1].rpartition("/")[2]) if request else 0
            while count and request:
                body = description if request.startswith("DESCRIBE") else ""
                headers = [*re.findall(r"CSeq: \d+", request), "Session: 1", f"Content-Length: {len(body)}"]
                headers.append("Transport: RTP/AVP/TCP;interleaved=0-1")
                self.wfile.write("\r\n".join(["RTSP/1.0 200 OK", *headers, "", body]).encode())
                if request.startswith("PLAY"):
                    self.play(count)
                    return
                request = self.read_request()

        def play(self, count):
            frame = 0
            for number, unit in enumerate(units):
                is_picture = unit[0] & 31 in {1, 5}
                header = struct.pack("!BBHII", 0x80, 96 | is_picture << 7, number, frame * 90000 // RATE, 1)
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(header + unit)) + header + unit)
                frame += is_picture
                time.sleep(is_picture / RATE)
                if frame == count:
                    return

    return server_for(Handler)


class BackgroundRun:
    """`ingot run --json`, in a folder of its own."""

    def __init__(self, folder, *arguments):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        line = [os.environ["INGOT_COMMAND"], "run", *map(str, arguments), "--json"]
        with (folder / "stdout").open("w") as output, (folder / "stderr").open("w") as messages:
            self.process = subprocess.Popen(line, stdout=output, stderr=messages, cwd=folder)

    @property
    def rows(self):
        return [json.loads(line) for line in (self.folder / "stdout").read_text().split("\n")[:-1]]

    @property
    def places(self):
        return [place_of(row["detections"][0]["box"][2]) for row in self.rows]

    @property
    def messages(self):
        return (self.folder / "stderr").read_text().splitlines()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None, self.messages
            assert time.monotonic() < deadline, self.messages
            time.sleep(0.02)

    def stop_after(self, frames, signal):
        self.wait_until(lambda: len(self.rows) >= frames)
        self.process.send_signal(signal)
        assert self.process.wait(60) == -signal
        return self
