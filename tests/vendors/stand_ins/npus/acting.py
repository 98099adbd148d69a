"""What the stand-ins for Hailo's and Horizon's tools share. They are written from the vendors' documents.

STAND_IN_FAULT names a failure to play back, and STAND_IN_VERSION the version to claim.
"""

import os
import sys

import numpy as np

FAULT = os.environ.get("STAND_IN_FAULT", "")


def require(condition, message):
    if not condition:
        print(f"[error] {message}", file=sys.stderr)
        sys.exit(255)


def shape_of(value):
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


def run_model(model, feed):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    outputs = session.run(None, {name: np.asarray(x, np.float32) for name, x in feed.items()})
    gain = 255 if FAULT == "too_large" else 1
    return {port.name: y * gain for port, y in zip(session.get_outputs(), outputs, strict=True)}


def yuv_to_rgb(yuv, full):
    """BT.601, with the channels last."""
    y, u, v = np.moveaxis(yuv.astype(np.float32) - [0 if full else 16, 128, 128], -1, 0)
    y, u, v = (y, u, v) if full else (y * 255 / 219, u * 255 / 224, v * 255 / 224)
    return np.stack([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u], -1).clip(0, 255)


def join_planes(luma, chroma):
    return np.concatenate([luma, chroma.repeat(2, axis=1).repeat(2, axis=2)], -1)
