"""Stands in for `hailortcli benchmark`. Its frame rate is 100 for each item of the batch that it honours."""

import argparse
import os
from pathlib import Path

VERSION = os.environ.get("STAND_IN_VERSION", "4.23.0")

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--version", action="version", version=f"HailoRT-CLI version {VERSION}")
parser.add_argument("command", choices=["benchmark"])
parser.add_argument("hef", type=Path)
parser.add_argument("-t", type=int, required=True)
parser.add_argument("--batch-size", type=int, default=1)
args = parser.parse_args()
assert args.hef.read_bytes().startswith(b"\x01HEF")

if os.environ.get("STAND_IN_FAULT") == "no_device":
    raise SystemExit("[HailoRT] [error] CHECK failed - Failed to create vdevice")
if VERSION.startswith("5"):
    print("model: FPS: 12.50\rmodel: FPS: 100.00")
else:
    print("Network model/model: 100% | 1551 | FPS: 999.77 | ETA: 00:00:00\n=======\nSummary\n=======")
    print(f"FPS     (hw_only)                 = 999.58\n  (streaming)  = {100 * args.batch_size}")
    print("Latency (hw)                      = 6.5 ms")
