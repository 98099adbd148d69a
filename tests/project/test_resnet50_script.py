"""The demo's model writer, where the hub is out of reach."""

import os
import socket
import subprocess
import sys

import pytest

import resnet50


@pytest.mark.slow
def test_an_unreachable_hub_has_its_own_exit_status(tmp_path):
    with socket.socket() as refusing:  # bound, but not listening
        refusing.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }
        line = [sys.executable, resnet50.__file__, tmp_path / "model.onnx"]
        process = subprocess.run(line, env=os.environ | hub, capture_output=True, text=True, check=False)
    assert process.returncode == resnet50.HUB_OUT_OF_REACH
    assert process.stderr.startswith("cannot fetch microsoft/resnet-50")
    assert not (tmp_path / "model.onnx").exists()
