"""Each task's decoding against Ultralytics' own on the same outputs, and whole models against its predict."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import ingot

ultralytics = pytest.importorskip("ultralytics")
torch = pytest.importorskip("torch")
yolo = pytest.importorskip("ultralytics.models.yolo")
heads = pytest.importorskip("ultralytics.nn.modules.head")

SIZE = (160, 192)
STRIDES = (8, 16, 32)
NAMES = ["cat", "dog", "eel"]
FRAME_SIZES = [(160, 192), (240, 384), (479, 641), (333, 250), (90, 101)]
PREDICTORS = {
    "detect": yolo.detect.DetectionPredictor,
    "segment": yolo.segment.SegmentationPredictor,
    "pose": yolo.pose.PosePredictor,
    "obb": yolo.obb.OBBPredictor,
    "semantic": yolo.semantic.SemanticSegmentationPredictor,
}


def by_ultralytics(task, outputs, frame_size, *, end2end=False):
    settings = {"task": task, "conf": 0.25, "iou": 0.5, "retina_masks": True}
    predictor = object.__new__(PREDICTORS[task])
    predictor.args = ultralytics.cfg.get_cfg(overrides=settings)
    predictor.model = SimpleNamespace(names=dict(enumerate(NAMES)), kpt_shape=(17, 3), end2end=end2end)
    predictor.batch = (["frame"],)
    tensors = [torch.tensor(output) for output in outputs]
    return predictor.postprocess(tensors, torch.zeros(1, 3, *SIZE), [np.zeros((*frame_size, 3), np.uint8)])[0]


def by_ingot(task, outputs, frame_size, **options):
    keypoints = {"keypoint_count": 17, "keypoint_size": 3} if task == "pose" else {}
    return ingot.decode(
        outputs, frame_size, task=task, imgsz=SIZE, names=NAMES, iou=0.5, **keypoints, **options
    )


def random_convolutions(task):
    """The last convolutions of a head, as [level][distances, scores, extra values], and the prototypes."""
    random = np.random.default_rng(0)
    extra = {"detect": [], "segment": [32], "pose": [51], "obb": [1]}[task]
    levels = [
        [2 * random.standard_normal((1, c, SIZE[0] // s, SIZE[1] // s), np.float32) for c in [64, 3, *extra]]
        for s in STRIDES
    ]
    for distances, scores, *_ in levels:
        distances[:] -= np.tile(np.arange(16, dtype=np.float32), 4)[:, None, None] / 2
        scores[:] -= 4
    prototypes = random.standard_normal((1, 32, SIZE[0] // 4, SIZE[1] // 4), np.float32)
    return levels, [prototypes] if task == "segment" else []


def finish_head(task, levels):
    """Runs the rest of Ultralytics' head, to the table that an export has."""
    kind = {"detect": heads.Detect, "segment": heads.Segment, "pose": heads.Pose, "obb": heads.OBB}[task]
    head = kind(nc=3, ch=(8, 8, 8)).eval()
    head.stride = torch.tensor(STRIDES, dtype=torch.float32)
    keys = ["boxes", "scores", {"segment": "mask_coefficient", "pose": "kpts", "obb": "angle"}.get(task)]
    parts = {
        key: torch.cat([torch.tensor(grid).flatten(2) for grid in grids], 2)
        for key, grids in zip(keys, zip(*levels, strict=True), strict=False)
    }
    if task == "obb":
        parts["angle"] = (parts["angle"].sigmoid() - 0.25) * np.pi
    with torch.no_grad():
        return head._inference({**parts, "feats": [torch.tensor(level[0]) for level in levels]}).numpy()


def assert_same(found, expected, frame_size):
    assert len(found) == len(expected) >= 20
    boxes = expected.boxes if expected.obb is None else expected.obb
    assert [d.class_id for d in found] == boxes.cls.tolist()
    np.testing.assert_allclose([d.score for d in found], boxes.conf, atol=1e-6)
    corners = np.array([d.box for d in found])
    if expected.obb is None:
        np.testing.assert_allclose(corners, boxes.xyxy, atol=1e-3)
    else:
        starts, ends = corners[:, :2], corners[:, 2:]
        rotated = np.column_stack([(starts + ends) / 2, ends - starts, [d.angle for d in found]])
        np.testing.assert_allclose(rotated, boxes.xywhr, atol=1e-3)
    if expected.keypoints is not None:
        np.testing.assert_allclose([d.keypoints for d in found], expected.keypoints.data, atol=1e-3)
    if expected.masks is not None:
        masks = np.array([d.mask.in_frame(*frame_size) for d in found])
        assert (
            masks != expected.masks.data.numpy()
        ).sum() <= 1e-4 * masks.sum()  # logits that round across 0


@pytest.mark.parametrize("frame_size", FRAME_SIZES)
@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_whole_and_cut_heads(task, frame_size):
    levels, prototypes = random_convolutions(task)
    whole = [finish_head(task, levels), *prototypes]
    expected = by_ultralytics(task, whole, frame_size)
    separate = [grid for level in levels for grid in level] + prototypes
    side_by_side = [np.concatenate(level, 1) for level in levels] + prototypes
    channels_last = [grid.transpose(0, 2, 3, 1) for grid in separate]
    for outputs in (whole, separate, side_by_side, channels_last):
        assert_same(by_ingot(task, outputs, frame_size).detections, expected, frame_size)


def test_a_cut_head_in_integers():
    levels, _ = random_convolutions("detect")
    scale, zero_point = 2.0**-20, 3 << 20  # fine enough that no two scores tie
    levels = [[np.round(grid / scale) * np.float32(scale) for grid in level] for level in levels]
    integers = [(grid / scale).astype(np.int32) + zero_point for level in levels for grid in level]
    found = by_ingot("detect", integers, SIZE, quantization=[(scale, zero_point)] * 6).detections
    assert_same(found, by_ultralytics("detect", [finish_head("detect", levels)], SIZE), SIZE)
    with pytest.raises(ingot.OptionError, match="int32"):
        by_ingot("detect", integers, SIZE)


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_end_to_end_heads(task):
    levels, prototypes = random_convolutions(task)
    table = finish_head(task, levels)[0].T
    table = table[np.argsort(-table[:, 4:7].max(1))[:300]]
    boxes, scores, extra = np.split(table, [4, 7], axis=1)
    if task != "obb":
        boxes = ultralytics.utils.ops.xywh2xyxy(boxes)
    outputs = [
        np.column_stack([boxes, scores.max(1), scores.argmax(1), extra]).astype(np.float32)[None],
        *prototypes,
    ]
    expected = by_ultralytics(task, outputs, (479, 641), end2end=True)
    assert_same(by_ingot(task, outputs, (479, 641)).detections, expected, (479, 641))


@pytest.mark.parametrize("frame_size", FRAME_SIZES)
def test_class_maps(frame_size):
    scores = np.random.default_rng(0).standard_normal((1, 3, SIZE[0] // 8, SIZE[1] // 8), np.float32)
    for output in (scores, scores.argmax(1).astype(np.uint8)):
        expected = by_ultralytics("semantic", [output], frame_size).semantic_mask.data.numpy()
        assert (by_ingot("semantic", [output], frame_size).class_map != expected).mean() <= 1e-4


def unmatched(ours, theirs):
    """The rows (corners, score, class) of `ours` that are not at the threshold and have no counterpart."""
    limits = [2, 2, 2, 2, 0.02, 0]
    return [row for row in ours if row[4] > 0.27 and not (np.abs(theirs - row) <= limits).all(1).any()]


@pytest.mark.parametrize(("name", "exported_size"), [("yolo11n_640", 640), ("yolo11n_dynamic", 480)])
def test_run_gives_the_boxes_of_predict(command, data, name, exported_size):
    model = data / f"models/{name}.onnx"
    paths = sorted((data / "coco/images/val").iterdir())[::8]
    reference = ultralytics.YOLO(model, task="detect")
    total = 0
    for path, line in zip(paths, command("run", model, *paths, "--json").stdout.splitlines(), strict=True):
        ours = np.array(
            [[*d["box"], d["score"], d["class"]] for d in json.loads(line)["detections"]]
        ).reshape(-1, 6)
        theirs = reference.predict(path, imgsz=exported_size, verbose=False)[0].boxes.data.numpy()
        assert unmatched(ours, theirs) + unmatched(theirs, ours) == [], path
        total += len(theirs)
    assert total >= 20
