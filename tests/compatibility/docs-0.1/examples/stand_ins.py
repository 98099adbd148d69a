"""Writes small models, photographs and clips for trying Ingot without a download: python stand_ins.py FOLDER

The detector finds red, green and blue squares. The other two models have random weights.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

COLOURS = ["red", "green", "blue"]
CELLS, CELL_SIZE = 8, 16  # the detector's grid
SIZE = CELLS * CELL_SIZE

DETECTOR = """detector (float[1,3,128,128] images) => (float[1,7,64] output0) <int64[3] rows = {1, 3, 64}> {
    contrast = Conv<strides = [4, 4]>(images, opponents)
    features = Relu(contrast)
    logits = Conv<strides = [4, 4]>(features, votes, threshold)
    flat = Reshape(logits, rows)
    scores = Sigmoid(flat)
    output0 = Concat<axis = 1>(boxes, scores) }"""

BIRDS_EYE = """birds_eye (float[6,3,64,176] img, float[6,32,32,2] grid) => (float[1,4,32,32] heatmap)
    <int64[1] cameras = {0}> {
    stem = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(img, backbone)
    features = Relu(stem)
    views = GridSample(features, grid)
    ground = ReduceSum(views, cameras)
    heatmap = Conv<pads = [1, 1, 1, 1]>(ground, head) }"""

TRANSFORMER = """transformer (float[batch,3,3,32,48] frames, float[batch,8,6] action_history)
    => (float[batch,6] predicted_action)
    <int64[4] stack = {-1, 3, 32, 48}, int64[3] per_clip = {-1, 18, 32}, int64 last = {-1}> {
    pictures = Reshape(frames, stack)
    patches = Conv<strides = [16, 16]>(pictures, embed_patch)
    pixels = Transpose<perm = [0, 2, 3, 1]>(patches)
    seen = Reshape(pixels, per_clip)
    done = MatMul(action_history, embed_action)
    joined = Concat<axis = 1>(seen, done)
    tokens = LayerNormalization(joined, gain)
    queries = MatMul(tokens, query)
    keys = Transpose<perm = [0, 2, 1]>(tokens)
    affinity = MatMul(queries, keys)
    attention = Softmax(affinity)
    mixed = MatMul(attention, tokens)
    summary = Gather<axis = 1>(mixed, last)
    predicted_action = MatMul(summary, head) }"""

generator = np.random.default_rng(0)


def random_weights(**shapes: tuple[int, ...]) -> dict[str, ArrayLike]:
    return {name: generator.normal(0, 0.1, shape) for name, shape in shapes.items()}


def make_model(text: str, weights: dict[str, ArrayLike]) -> onnx.ModelProto:
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values, np.float32), name))
    return model


def make_detector() -> onnx.ModelProto:
    """Scores each cell by how far one colour exceeds the others. Its head and metadata are a YOLO's."""
    patch_mean = np.full((4, 4), 1 / 16)
    opponents = np.tile(1.5 * np.eye(3) - 0.5, (4, 1))
    votes = np.tile(3 * np.eye(3), (1, 4))
    centres = (np.indices((CELLS, CELLS)).reshape(2, -1)[::-1] + 0.5) * CELL_SIZE
    weights: dict[str, ArrayLike] = {
        "opponents": np.multiply.outer(opponents, patch_mean),
        "votes": np.multiply.outer(votes, patch_mean),
        "threshold": np.full(3, -6),
        "boxes": np.vstack([centres, np.full_like(centres, CELL_SIZE)])[np.newaxis],
    }
    model = make_model(DETECTOR, weights)
    metadata = {"task": "detect", "stride": CELL_SIZE, "imgsz": [SIZE] * 2, "names": dict(enumerate(COLOURS))}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model


def paint(**cells: int) -> NDArray[np.uint8]:
    """A noisy grey BGR picture of twice the detector's size, with a square of each colour in its cell."""
    picture = np.full((CELLS * CELLS, 3), 120.0)
    for colour, cell in cells.items():
        picture[cell] = 25 + 205 * np.eye(3)[COLOURS.index(colour), ::-1]
    picture = picture.reshape(CELLS, CELLS, 3).repeat(2 * CELL_SIZE, 0).repeat(2 * CELL_SIZE, 1)
    return np.array(picture + generator.uniform(-20, 20, picture.shape), np.uint8)


def write_clip(path: Path, colour: str) -> None:
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (2 * SIZE, 2 * SIZE))
    for cell in range(CELLS):
        video.write(paint(**{colour: cell}))
    video.release()


def main(folder: Path) -> None:
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    onnx.save(make_detector(), folder / "detector.onnx")
    weights = random_weights(backbone=(16, 3, 3, 3), head=(4, 16, 3, 3))
    onnx.save(make_model(BIRDS_EYE, weights), folder / "six_cameras.onnx")
    weights = random_weights(embed_patch=(32, 3, 16, 16), embed_action=(6, 32), query=(32, 32), head=(32, 6))
    onnx.save(make_model(TRANSFORMER, weights | {"gain": np.ones(32)}), folder / "transformer.onnx")

    cv2.imwrite(str(folder / "street.jpg"), paint(red=9, blue=45))
    for number in range(64):
        red, green, blue = generator.permutation(CELLS * CELLS)[:3]
        cv2.imwrite(str(folder / f"photos/{number}.jpg"), paint(red=red, green=green, blue=blue))
    write_clip(folder / "gate.mp4", "red")
    write_clip(folder / "yard.mp4", "green")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
