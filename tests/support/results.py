"""A detector whose box tells which picture it saw, and ways to look at the files that a command leaves."""

import cv2
import numpy as np
from onnx.helper import make_node
from PIL import Image

from tests.support import save_model

SIDE = 32


def gauge_model(path):
    """Finds one box from the left edge, as wide as `width_for` the picture's brightness."""
    table, slope = np.zeros((2, 1, 300, 6), np.float32)
    table[0, 0], slope[0, 0, 2] = [0, 0, 4, 16, 0.9, 0], 25.5
    nodes = [
        make_node("ReduceMean", ["x"], ["mean"], keepdims=0),
        make_node("Mul", ["mean", "slope"], ["extra"]),
        make_node("Add", ["table", "extra"], ["y"]),
    ]
    metadata = {"stride": "32", "task": "detect", "names": "{0: 'bar'}", "end2end": "True"}
    weights = {"table": table, "slope": slope}
    return save_model(path, nodes, {"x": [1, 3, SIDE, SIDE]}, ["y"], weights, metadata=metadata)


def width_for(level):
    return 4 + level / 10


def labelled_width(path):
    return float(path.read_text().split()[3]) * SIDE


def paint(path, level=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (SIDE, SIDE), (level,) * 3).save(path)
    return path


def film(path, length, level=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (SIDE, SIDE))
    for _ in range(length):
        writer.write(np.full((SIDE, SIDE, 3), level, np.uint8))
    writer.release()
    return path


def contents(folder):
    """Every file below the folder, hidden ones too, by its path there."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_a_copy(*paths):
    """Leaves only the bytes, as `cp` and git do."""
    for path in paths:
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(data)
