"""One Ctrl-C ends each command in the middle of a layer that would take minutes."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.endless import LARGE, save_endless
from tests.support.processes import eventually


def processor_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[-1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize(
    "line",
    ["build m.onnx", "run m.onnx x.npy", "verify m.onnx m.onnx --data x.npy", "bench m.onnx --streams 2"],
)
def test_a_command_ends_inside_a_layer(tmp_path, line):
    save_endless(tmp_path / "m.onnx", shape=LARGE.shape)
    np.save(tmp_path / "x.npy", LARGE)
    process = subprocess.Popen([Path(os.environ["INGOT_COMMAND"]).resolve(), *line.split()], cwd=tmp_path)
    try:
        eventually(lambda: process.poll() is not None or processor_seconds(process) > 0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    finally:
        process.kill()
    assert {path.name for path in tmp_path.iterdir()} == {"m.onnx", "x.npy"}
