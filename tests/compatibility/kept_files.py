"""Writes engines, a config and a timing cache for later releases to read: python kept_files.py NEW_FOLDER"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import ingot
from tests.support.int8 import detector, float_outputs, pixels, prepared, save

OPTIONS = {"task": "detect", "names": ["cat", "dog"], "resize": "letterbox", "threads": 1, "effort": 1}
RECIPE = {"mean": [0.406, 0.456, 0.485], "std": [0.225, 0.224, 0.229], "model_color": "bgr"}
FRAMES = {"pixel_format": "rgb", "source_size": [16, 16]}
TUNING = {"timing_cache": "timing-cache.json", "tactics": "-winograd2", "workspace": "1M"}


def through_recipe(frames):
    mean, std = (np.float32(RECIPE[key]).reshape(3, 1, 1) for key in ("mean", "std"))
    return (prepared(frames[..., ::-1]) - mean) / std


def main(folder):
    folder.mkdir()
    os.chdir(folder)  # an engine records its options, which should not name this machine's folders
    model, frames = detector(Path("model.onnx"), extent=16), pixels(3, seed=1)
    calib = save(Path("calib.npy"), pixels(64))
    ingot.build(model, "fp32.ingot", **OPTIONS, **RECIPE, **FRAMES, **TUNING)
    ingot.build(model, "int8.ingot", precision="int8", calib=calib, **OPTIONS, **RECIPE)
    calib.unlink()
    Path("config.json").write_text(json.dumps(ingot.inspect("fp32.ingot")["config"], indent=1) + "\n")

    x = through_recipe(frames)
    with tempfile.TemporaryDirectory() as scratch:
        ingot.export("int8.ingot", qdq := Path(scratch) / "qdq.onnx")
        np.savez("expected.npz", frames=frames, fp32=float_outputs(model, x), int8=float_outputs(qdq, x))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
