"""Six NV12 cameras into one model: python six_cameras.py MODEL.onnx PHOTOS/

The model takes `img`, six normalised RGB pictures in one 6x3xHxW tensor, and a sampling `grid`. The engine
takes each camera's own buffer instead, at any size, and converts, resizes and normalises it.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import ingot


def capture_nv12(photo: Path) -> NDArray[np.uint8]:
    """Stands for a 720p camera: 720 rows of Y, then 360 rows of U,V pairs."""
    picture = cv2.imread(str(photo))
    if picture is None:
        sys.exit(f"{photo} is not a picture")
    planes = cv2.cvtColor(cv2.resize(picture, (1280, 720)), cv2.COLOR_BGR2YUV_I420).astype(np.uint8)
    return np.vstack([planes[:720], planes[720:].reshape(2, -1).T.reshape(360, 1280)])


def main(model: Path, photos: Path) -> None:
    path = model.with_suffix(".ingot").name
    ingot.build(
        model,
        path,
        split="img:0",  # gives img_0 to img_5; options that name `img` apply to each
        pixel_format={"img": "nv12"},
        color="bt601-limited",
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
    )
    with ingot.load(path) as engine:
        frames = {f"img_{i}": capture_nv12(photo) for i, photo in enumerate(sorted(photos.iterdir())[:6])}
        # A real grid comes from the rig's calibration: where each point of the ground is in each picture.
        grid = np.random.default_rng(0).uniform(-1, 1, engine.inputs[-1].shape)
        outputs = engine.run({**frames, "grid": grid})
    for name, array in outputs.items():
        print(f"{name} {array.shape}: {array.min():.3f} to {array.max():.3f}")
    print(f"{len(frames)} frames in {outputs.latency_ms:.1f} ms")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
