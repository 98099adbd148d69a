"""A user's working folder and shell, for the examples of the docs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compatibility import stand_ins
from tests.support import ROOT
from tests.support.programs import BUILD


class Shell:
    """Runs text in bash. `ingot` is the command under test, and `python` has its package."""

    def __init__(self, programs):
        self.programs = programs
        self.environment = os.environ | {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "INGOT_LIBRARY": str(BUILD / "libingot.so"),
            "STAND_IN_CALLS": str(programs / "calls.jsonl"),
        }
        self.environment.pop("http_proxy", None)  # the tests' cameras are on the loopback address

    def define(self, program, script):
        (self.programs / program).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / program).chmod(0o755)

    def add_to_path(self, folder):
        self.environment["PATH"] = f"{folder}:{self.environment['PATH']}"

    def __call__(self, text):
        line = ["bash", "-e", "-o", "pipefail", "-c", text]
        process = subprocess.run(
            line, env=self.environment, capture_output=True, text=True, check=False, timeout=600
        )
        assert process.returncode == 0, f"{text}\n{process.stdout}{process.stderr}"
        return process.stdout


@pytest.fixture(scope="session")
def users_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        stand_ins.write_all()
    return folder


@pytest.fixture
def shell(users_files, tmp_path, monkeypatch):
    """The test runs in a copy of the stand-ins, which also has build/ as `make` leaves it."""
    command = Path(os.environ["INGOT_COMMAND"]).resolve()
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    Path("build").mkdir()
    for built in [command, *BUILD.glob("libingot.so*")]:
        Path("build", built.name).symlink_to(built)
    (tmp_path / "bin").mkdir()
    shell = Shell(tmp_path / "bin")
    for name, program in {"ingot": command, "python": sys.executable, "python3": sys.executable}.items():
        shell.define(name, f'exec "{program}" "$@"')
    shell.define("make", f'exec "{shutil.which("make")}" --dry-run --directory "{ROOT}" "$@" >/dev/null')
    return shell
