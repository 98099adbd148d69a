"""Decoders on made-up outputs, against NumPy and OpenCV. test_ultralytics.py has the other oracle."""

import cv2
import numpy as np
import pytest

import ingot
from tests.support import random_array

SIZE = (96, 128)
NAMES = ["cat", "dog", "eel"]
STRIDES = np.concatenate([np.full(SIZE[0] * SIZE[1] // s**2, s) for s in (8, 16, 32)])[:, None]
CELLS = np.concatenate(
    [np.indices((SIZE[0] // s, SIZE[1] // s)).reshape(2, -1).T[:, ::-1] for s in (8, 16, 32)]
)
ANCHORS = len(CELLS)


def detect(output, frame_size=SIZE, **options):
    options = {"task": "detect", "imgsz": SIZE, "names": NAMES, **options}
    return ingot.decode([output.astype(np.float32)[None]], frame_size, **options).detections


def rows_of(detections):
    return np.array([[*d.box, d.score, d.class_id] for d in detections]).reshape(-1, 6)


def crowd(anchors=ANCHORS):
    """Centres and sizes, and scores."""
    random = np.random.default_rng(0)
    return random.uniform([0, 0, 20, 20], [128, 96, 50, 50], (anchors, 4)), random.random((anchors, 3)) ** 3


def by_opencv(
    boxes,
    scores,
    *,
    conf=0.25,
    iou=0.7,
    multi_label=False,
    class_agnostic=False,
    classes=(0, 1, 2),
    max_det=300,
):
    passes = (scores > conf) & np.isin(range(3), classes)
    anchor, class_id = np.nonzero(
        passes if multi_label else passes & (scores == scores.max(1, keepdims=True))
    )
    start, size, score = (
        boxes[anchor, :2] - boxes[anchor, 2:] / 2,
        boxes[anchor, 2:],
        scores[anchor, class_id],
    )
    apart = 0 if class_agnostic else 1000 * class_id[:, None]
    kept = cv2.dnn.NMSBoxes(np.hstack([start + apart, size]).tolist(), score.tolist(), conf, iou)[:max_det]
    assert len(kept) >= 20
    corners = np.hstack([start, start + size]).clip(0, SIZE[::-1] * 2)
    return np.column_stack([corners, score, class_id])[kept]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"iou": 0.3},
        {"conf": 0.7},
        {"multi_label": True},
        {"class_agnostic": True},
        {"classes": [2]},
        {"max_det": 21},
    ],
    ids=str,
)
@pytest.mark.parametrize("transposed", [False, True])
def test_yolov8(options, transposed):
    table = np.hstack(crowd())
    found = detect(table if transposed else table.T, **options)
    np.testing.assert_allclose(rows_of(found), by_opencv(*crowd(), **options), atol=1e-4)
    assert [d.label for d in found] == [NAMES[d.class_id] for d in found]


@pytest.mark.parametrize("names", [NAMES, None])
def test_yolov5(names):
    boxes, scores = crowd(3 * ANCHORS)
    objectness = np.random.default_rng(1).random((len(boxes), 1))
    found = detect(np.hstack([boxes, objectness, scores]), names=names)
    np.testing.assert_allclose(rows_of(found), by_opencv(boxes, objectness * scores), atol=1e-4)
    assert found[0].label == (NAMES[found[0].class_id] if names else str(found[0].class_id))


def test_yolox_with_and_without_its_last_step():
    steps, scores = random_array(ANCHORS, 4) / 2 + [0.5, 0.5, 1, 1], crowd()[1]
    objectness = np.random.default_rng(1).random((ANCHORS, 1))
    boxes = np.hstack([steps[:, :2] + CELLS, np.exp(steps[:, 2:])]) * STRIDES
    expected = by_opencv(boxes, objectness * scores)
    for encoded in (steps, boxes):
        np.testing.assert_allclose(
            rows_of(detect(np.hstack([encoded, objectness, scores]))), expected, atol=1e-3
        )
    with pytest.raises(ingot.OptionError, match="--head yolov8, --head yolov5, --head yolox"):
        detect(np.hstack([boxes, objectness, scores]), names=None)


def test_a_table_may_have_four_axes():
    table = np.hstack(crowd())
    assert len(detect(table)) > 20
    np.testing.assert_array_equal(rows_of(detect(table[None])), rows_of(detect(table)))


def test_classes_are_not_taken_for_the_anchors_of_a_small_input():
    table = np.zeros((84, 1344))
    table[[0, 1, 2, 3, 83], 5] = [100, 100, 20, 20, 0.5]
    assert rows_of(detect(table, (256, 256), imgsz=256, names=None)).tolist() == [[90, 90, 110, 110, 0.5, 79]]


def test_end_to_end_heads_are_not_suppressed():
    table = np.zeros((300, 6))
    table[:3] = [[10, 10, 50, 50, 0.5, 1], [10, 10, 50, 51, 0.75, 1], [0, 0, 9, 9, 0.125, 0]]
    assert rows_of(detect(table)).tolist() == table[[1, 0]].tolist()
    assert detect(table[:0]) == []


@pytest.mark.parametrize(
    ("frame_size", "imgsz", "resize", "box"),
    [
        ((720, 1280), (640, 640), "letterbox", (576, 464, 640, 500)),
        ((479, 641), (352, 640), "letterbox", (84 + 471 * 0.9, 352 * 0.9, 84 + 471, 352)),
        ((720, 1280), (640, 640), "stretch", (576, 576, 640, 640)),
    ],
)
def test_an_object_in_the_corner_comes_back_in_frame_pixels(frame_size, imgsz, resize, box):
    (found,) = detect(np.array([[*box, 0.9, 0]]), frame_size, imgsz=imgsz, resize=resize)
    height, width = frame_size
    assert found.box == pytest.approx((0.9 * width, 0.9 * height, width, height), abs=1e-3)


def test_a_rotated_box_follows_a_stretch():
    upright = np.array([[[64, 48, 40, 10, 0.9, 0, np.pi / 2]]], np.float32)
    (found,) = ingot.decode([upright], (192, 128), task="obb", imgsz=SIZE, resize="stretch").detections
    assert (*found.box, found.angle) == pytest.approx((24, 91, 104, 101, np.pi / 2), abs=1e-4)


@pytest.mark.parametrize(
    ("row", "flaw"),
    [
        ([1, 0.9, 10, 10, 50, 50], "a score above 1"),
        ([10, 10, 50, 50, 0.9, 0.1], "no whole number"),
        ([0.1, 0.1, 0.5, 0.5, 0.9, 1], "first pixels"),
        ([1000, 1000, 1500, 1500, 0.9, 1], "far outside"),
    ],
)
def test_a_table_that_is_no_stock_export_is_refused(row, flaw):
    with pytest.raises(ingot.InputError, match=f"{flaw}.*--head rows:"):
        detect(np.array([row]), names=None, head="end-to-end")


def test_shapes_that_two_stock_exports_have_are_asked_about():
    """300 rows at 384x640 are detections, or the anchors of a transposed table of two classes."""
    table = np.zeros((300, 6))
    table[0] = [10, 10, 50, 50, 0.5, 1]
    described = {"imgsz": (384, 640), "names": NAMES[:2]}
    with pytest.raises(ingot.OptionError, match=r"--head yolov8.*--head end-to-end"):
        detect(table, (384, 640), **described)
    assert rows_of(detect(table, (384, 640), **described, head="end-to-end")).tolist() == table[:1].tolist()


@pytest.mark.parametrize("values", [[0.1], [0.002, 0.001]], ids=str)
def test_values_that_could_be_logits_or_probabilities_are_asked_about(values):
    def scores_of(**options):
        found = ingot.decode([np.float32([values])], SIZE, task="classify", imgsz=SIZE, **options).classes
        return [each.score for each in found]

    with pytest.raises(ingot.OptionError, match="--scores"):
        scores_of()
    assert scores_of(scores="probabilities") == pytest.approx(values)
    assert scores_of(scores="logits")[0] == pytest.approx(1 / (1 + np.exp(sum(values[1:]) - values[0])))


def test_a_softmax_is_applied_only_to_logits():
    logits = 3 * random_array(1, 50)
    probabilities = np.exp(logits) / np.exp(logits).sum()
    best = np.argsort(-logits[0])[:5]
    for output in (logits, logits + 1000, probabilities, probabilities[..., None, None]):
        found = ingot.decode([output], SIZE, task="classify", imgsz=SIZE).classes
        assert [c.class_id for c in found] == best.tolist()
        assert [c.score for c in found] == pytest.approx(probabilities[0, best], rel=1e-3)


@pytest.mark.parametrize("channels_last", [False, True])
def test_class_maps(channels_last):
    scores = random_array(*SIZE, 3)
    output = (scores if channels_last else scores.transpose(2, 0, 1))[None]
    expected = cv2.resize(scores[16:80], (256, 128)).argmax(2)
    result = ingot.decode([output], (128, 256), task="semantic", imgsz=SIZE)
    np.testing.assert_array_equal(result.class_map, expected)
    assert len(result.detections) == 3
    for found in result.detections:
        np.testing.assert_array_equal(found.mask.in_frame(128, 256), expected == found.class_id)
        assert found.score == pytest.approx((expected == found.class_id).mean())


def test_one_channel_marks_the_foreground():
    logits = random_array(1, 1, *SIZE)
    for output, scores in (logits, None), (1 / (1 + np.exp(-logits)), "probabilities"):
        result = ingot.decode([output], SIZE, task="semantic", imgsz=SIZE, names=["person"], scores=scores)
        np.testing.assert_array_equal(result.class_map, logits[0, 0] > 0)
        assert {d.class_id: d.label for d in result.detections} == {0: "background", 1: "person"}


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float16])
def test_class_numbers_may_come_as_floats(dtype):
    classes = np.random.default_rng(0).integers(0, 5, SIZE)
    result = ingot.decode([classes[None].astype(dtype)], SIZE, task="semantic", imgsz=SIZE)
    np.testing.assert_array_equal(result.class_map, classes)


def test_pixels_that_a_crop_hid_have_no_class():
    result = ingot.decode([np.ones((1, 8, 8), np.int64)], (8, 12), task="semantic", imgsz=8, resize="crop")
    assert result.class_map.tolist() == [[65535] * 2 + [1] * 8 + [65535] * 2] * 8


@pytest.mark.parametrize(
    ("task", "shapes"),
    [
        ("detect", [(1, 84, ANCHORS)]),
        ("detect", [(1, 300, 7)]),
        ("detect", [(1, 1000)]),
        ("detect", [(1, ANCHORS, 3), (1, ANCHORS, 4)]),
        ("segment", [(1, 7, ANCHORS)]),
        ("classify", [(1, 4)]),
        ("semantic", [(1, 7, ANCHORS)]),
    ],
)
def test_outputs_that_fit_no_head_are_shown(task, shapes):
    with pytest.raises(ingot.OptionError, match=rf"{'x'.join(map(str, shapes[0]))}.*'{task}'.*--(task|head)"):
        ingot.decode([np.zeros(s, np.float32) for s in shapes], SIZE, task=task, imgsz=SIZE, names=NAMES)


@pytest.mark.parametrize(
    "options",
    [{"conf": 25}, {"conf": np.nan}, {"iou": -1}, {"max_det": 0}, {"top_k": 0}, {"classes": [3]}],
    ids=str,
)
def test_options_out_of_range(options):
    with pytest.raises(ingot.OptionError, match=next(iter(options)).replace("_", "-")):
        detect(np.hstack(crowd()).T, **options)
