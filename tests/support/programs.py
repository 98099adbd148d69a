"""The build folder, the public headers, and running the programs that examine them."""

import os
import re
import subprocess
from pathlib import Path

from tests.support import ROOT

BUILD = Path(os.environ["INGOT_LIBRARY"]).resolve().parent


def output_of(*line):
    process = subprocess.run(line, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return process.stdout


def declared_functions(header):
    return set(re.findall(r"^INGOT_API [^(]*?(\w+)\(", (ROOT / "include" / header).read_text(), re.MULTILINE))
