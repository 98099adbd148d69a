"""What outputs mean is settled at build time: by the graph, the metadata or the user, or the build asks."""

import re

import numpy as np
import pytest
from onnxruntime.quantization import quantize_dynamic

import ingot
from tests.support import onnx_runtime, random_array
from tests.support.detectors import (
    Detector,
    assert_same_objects,
    constant_model,
    part,
    rows_of,
    sigmoid,
    ultralytics_metadata,
)
from tests.support.int8 import Net

RECIPE = {"resize": "stretch", "scale": 255}
LOW_IOU = 0.2  # the detectors' boxes hardly overlap, so the default suppresses none
BLACK = np.zeros((100, 200, 3), np.uint8)


def detect(model, picture=BLACK, iou=0.7, **options):
    with ingot.load(model, **{"task": "detect", "threads": 1, **RECIPE, **options}) as engine:
        return engine.predict(picture, iou=iou, max_det=10_000).detections


def names_of(count):
    return [f"thing {chr(0x100 + i)}" for i in range(count)]


def random_detector(random):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    family = pick("dfl", "distances", "anchors", "yolox", "yolox-raw", "yolov6")
    size = tuple(64 * int(side) for side in random.integers(1, 4, 2))
    strides = pick((8, 16, 32), (16, 32), (8, 16, 32, 64), (32, 64) if min(size) > 64 else (16, 32, 64))
    anchors = sum(size[0] * size[1] // stride**2 for stride in strides)
    # Among the counts are those that make a table square, or as wide as another family's.
    classes = pick(1, 2, 3, int(random.integers(4, 90)), max(anchors - 4, 1) if anchors < 100 else 2)
    if family == "yolox-raw":
        return Detector(family, size, strides, classes, transposed=False, logits=pick(False, True))
    best_class = pick(False, True)
    return Detector(
        family,
        size,
        strides,
        classes,
        form=pick("centre", "corners", "origin"),
        normalized=pick(False, True),
        logits=not best_class and family != "yolov6" and pick(False, False, True),
        best_class=best_class,
        class_first=pick(False, True),
        top=best_class * pick(0, anchors, int(random.integers(7, anchors))),
        transposed=pick(False, True),
    )


@pytest.mark.parametrize("seed", range(8))
def test_no_head_size_or_count_gives_a_wrong_box(seed, tmp_path):
    random = np.random.default_rng(seed)
    for _ in range(12):
        detector = random_detector(random)
        picture, model = detector.picture(seed), detector.save(tmp_path / "m.onnx")
        expected = detector.expected(picture, iou=LOW_IOU)
        names = {"names": names_of(detector.classes)} if random.integers(2) else {}
        if detector.family == "anchors" and not detector.best_class:  # its one layer may have no objectness
            names = {"names": names_of(detector.classes)}
        if detector.top:  # they may or may not need NMS
            with pytest.raises(ingot.OptionError, match="non-maximum suppression") as question:
                detect(model, picture, **names)
            names |= {"head": re.search(r"--head (\S+) if", str(question.value))[1]}
        assert_same_objects(detect(model, picture, LOW_IOU, **names), expected)
        names.pop("head", None)

        # The same outputs from a graph that tells nothing: a question, whose answer gives the boxes.
        table = onnx_runtime(model)({"x": np.float32(picture.transpose(2, 0, 1)[None] / 255)})["y"]
        silent = constant_model(tmp_path / "silent.onnx", table, size=detector.size)
        with pytest.raises(ingot.OptionError, match="--head"):
            detect(silent, picture, **names)
        if table.shape[1] != table.shape[2]:
            answer = {"head": detector.rows_text, "scores": "logits" if detector.logits else "probabilities"}
            found = detect(silent, picture, LOW_IOU, names=names_of(detector.classes), **answer)
            assert_same_objects(found, expected)


@pytest.mark.parametrize("size", [(640, 640), (384, 640), (192, 320), (256, 320), (512, 640)])
@pytest.mark.parametrize("classes", [1, 2, 80])
def test_an_end_to_end_export_is_one_at_every_size(size, classes, tmp_path):
    """At 384x640 and 192x320, 300 is also the number of cells in two levels of a pyramid."""
    table = np.zeros((1, 300, 6))
    table[0, 0] = [70, 100, 170, 150, 0.9, classes - 1]
    metadata = ultralytics_metadata(size, names_of(classes))
    with ingot.load(constant_model(tmp_path / "m.onnx", table, size=size, metadata=metadata)) as engine:
        found = engine.predict(np.zeros((*size, 3), np.uint8)).detections
    np.testing.assert_allclose(rows_of(found), table[0, :1], atol=1e-4)


@pytest.mark.parametrize("changes", [{"normalized": True}, {"form": "corners"}, {"logits": True}], ids=str)
@pytest.mark.parametrize("options", [{}, {"head": "yolov8"}], ids=str)
def test_the_graph_outweighs_metadata_and_a_family_name(changes, options, tmp_path):
    detector = Detector(**changes)
    model = detector.save(
        tmp_path / "m.onnx", ultralytics_metadata(detector.size, names_of(3), end2end=False)
    )
    assert_same_objects(detect(model, detector.picture(), **options), detector.expected(detector.picture()))


def test_a_head_that_the_graph_contradicts_is_refused(tmp_path):
    with pytest.raises(ingot.OptionError, match=r"computes the head 'yolov8', not 'yolov5'"):
        detect(Detector().save(tmp_path / "m.onnx"), head="yolov5")


def test_corners_by_a_matrix_and_an_assignment(tmp_path):
    def assign_corners(net, table):
        """table[..., :4] = table[..., :4] @ mixing, as PyTorch exports it."""
        mixing = np.float32([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
        corners = net.add("MatMul", net.add("Slice", table, *np.int64([[0], [4], [2]])), mixing)
        return net.add("ScatterND", table, np.moveaxis(np.indices((1, 126, 4)), 0, -1), corners)

    detector = Detector(transposed=False)
    model = detector.save(tmp_path / "m.onnx", edit=assign_corners)
    assert_same_objects(detect(model, detector.picture()), detector.expected(detector.picture()))
    assert ingot.inspect(model, task="detect", **RECIPE)["head"] == "rows:x1,y1,x2,y2,scores"


def anchor_head(path, per_cell, scores_layer=None):
    """One level of YOLOv5, with three values after the box: from the box's layer, or from another."""
    net = Net()
    cells = net.add("AveragePool", "x", kernel_shape=[8, 8], strides=[8, 8])

    def layer(columns):
        values = net.add("Reshape", net.conv(cells, 3, per_cell * columns, 1), np.int64([1, -1, columns, 64]))
        return net.add("Transpose", values, perm=[0, 1, 3, 2])

    values = net.add("Sigmoid", layer(7))
    centre = net.add("Add", part(net, values, 0, 2, axis=3), Detector(size=(64, 64)).grid(8).T)
    box = net.add("Mul", net.add("Concat", centre, part(net, values, 2, 4, axis=3), axis=3), np.float32(8))
    rest = net.add(scores_layer, layer(3)) if scores_layer else part(net, values, 4, 7, axis=3)
    net.add("Reshape", net.add("Concat", box, rest, axis=3), np.int64([1, -1, 7]), output="y")
    return net.save(path, {"x": [1, 3, 64, 64]})


def head_of(model, **options):
    return ingot.inspect(model, task="detect", **RECIPE, **options)["head"]


def test_several_anchors_in_one_layer_have_an_objectness(tmp_path):
    assert head_of(anchor_head(tmp_path / "m.onnx", 3)) == "yolov5"


@pytest.mark.parametrize(("per_cell", "scores_layer"), [(1, None), (3, "Sigmoid")])
def test_the_names_tell_an_objectness_from_a_class(per_cell, scores_layer, tmp_path):
    model = anchor_head(tmp_path / "m.onnx", per_cell, scores_layer)
    with pytest.raises(ingot.OptionError, match="--head yolov8, --head yolov5"):
        head_of(model)
    assert [head_of(model, names=names_of(count)) for count in (2, 3)] == ["yolov5", "yolov8"]


@pytest.mark.parametrize("names", [{}, {"names": names_of(2)}, {"names": names_of(3)}], ids=len)
def test_a_softmax_with_a_background_is_asked_about(names, tmp_path):
    with pytest.raises(ingot.OptionError, match="--head rows:"):
        head_of(anchor_head(tmp_path / "m.onnx", 3, "Softmax"), **names)


def reordered(*columns):
    return lambda net, table: net.add("Gather", table, np.int64(columns), axis=1)


def with_best_score(net, table):
    scores = part(net, table, 4, 7)
    return net.add("Concat", part(net, table, 0, 4), net.add("ReduceMax", scores, axes=[1]), scores, axis=1)


def doubled_box(net, table):
    return net.add("Mul", table, np.float32([2, 2, 2, 2, 1, 1, 1])[:, None])


def sizes_as_shares(net, table):
    return net.add("Div", table, np.float32([1, 1, 64, 64, 1, 1, 1])[:, None])


@pytest.mark.parametrize(
    ("family", "edit", "has_metadata"),
    [
        ("yolox", reordered(0, 1, 2, 3, 5, 6, 7, 4), False),
        ("anchors", reordered(0, 1, 2, 3, 5, 6, 7, 4), False),
        ("dfl", with_best_score, False),
        ("dfl", sizes_as_shares, False),
        ("dfl", reordered(1, 0, 3, 2, 4, 5, 6), True),
        ("dfl", doubled_box, True),
    ],
)
def test_a_tail_that_only_looks_well_known_is_asked_about(family, edit, has_metadata, tmp_path):
    detector = Detector(family)
    metadata = ultralytics_metadata(detector.size, names_of(3)) if has_metadata else None
    with pytest.raises(ingot.OptionError, match="--head rows:"):
        head_of(detector.save(tmp_path / "m.onnx", metadata, edit), names=names_of(3))


def test_a_named_head_without_its_sigmoid_has_logits(tmp_path):
    def without_batch(net, table):
        return net.add("Squeeze", table, np.int64([0]))

    detector = Detector(logits=True)
    model = detector.save(tmp_path / "m.onnx", edit=without_batch)
    assert_same_objects(
        detect(model, detector.picture(), head="yolov8"), detector.expected(detector.picture())
    )


def test_a_top_k_does_not_replace_suppression(tmp_path):
    detector = Detector(best_class=True, top=126)
    metadata = ultralytics_metadata(detector.size, names_of(3), end2end=False)
    picture, model = detector.picture(), detector.save(tmp_path / "m.onnx", metadata)
    suppressed = Detector().expected(picture, iou=LOW_IOU)
    assert len(suppressed) < len(detector.expected(picture))
    assert_same_objects(detect(model, picture, LOW_IOU), suppressed)

    model, head = detector.save(tmp_path / "bare.onnx"), "rows:cx,cy,w,h,score,class,nms"
    with pytest.raises(ingot.OptionError, match=f",no-nms if .* --head {head}$"):
        detect(model)
    assert_same_objects(detect(model, picture, LOW_IOU, head=head), suppressed)


BOX, SHARES = [16, 16, 48, 48], [0.5, 0.5, 0.5, 0.5]  # of 64x64; 50,25,150,75 in the picture


def padded(row, rows=20):
    return np.vstack([row, np.zeros((rows - 1, len(row)))])


@pytest.mark.parametrize(
    ("head", "outputs"),
    [
        ("rows:class,score,x1,y1,x2,y2", [padded([1, 0.9, *BOX])]),
        ("rows:image,x1,y1,x2,y2,score,class", [np.array([[1, 0, 0, 9, 9, 1, 0], [0, *BOX, 0.9, 1]])]),
        ("rows: Y1, X1, Y2, X2, _, score, class", [padded([*BOX, 7, 0.9, 1])[None]]),
        ("rows:x1,y1,x2,y2,score/class", [padded([*BOX, 0.9])[None], np.int64(padded([1]).T)]),
        (
            "rows:_/class/x1,y1,x2,y2/score",
            [[[1.0]], np.int64(padded([1]).T), padded(BOX)[None], padded([0.9]).T],
        ),
        ("rows:cxn,cyn,wn,hn/scores", [padded(SHARES)[None], padded([0.1, 0.9, 0])[None]]),
        ("rt-detr", [padded([*SHARES, 0.9, 1])[None]]),
        ("end-to-end", [padded([*BOX, 0.9, 1], 84)[None]]),
    ],
)
def test_any_table_is_asked_about_and_can_be_described(head, outputs, command, tmp_path):
    model = constant_model(tmp_path / "m.onnx", *outputs)
    shape = "x".join(map(str, np.shape(outputs[-1])))
    with pytest.raises(ingot.OptionError, match=rf" {shape}\).*--head rows:"):
        detect(model)
    command(
        "build",
        model,
        "-o",
        tmp_path / "m.ingot",
        "--head",
        head,
        "--scores=probabilities",
        "--resize=stretch",
        "--scale=255",
        "--effort=0",
    )
    with ingot.load(tmp_path / "m.ingot") as engine:
        np.testing.assert_allclose(
            rows_of(engine.predict(BLACK).detections), [[50, 25, 150, 75, 0.9, 1]], 1e-6
        )


def test_logits_with_a_background_get_a_softmax(tmp_path):
    net = Net()
    queries = net.add("Reshape", "x", np.int64([1, 64, 3]))
    net.add("MatMul", queries, 8 * random_array(3, 4), output="logits")
    net.add("Sigmoid", net.add("MatMul", queries, random_array(3, 4, seed=1)), output="boxes")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 8, 8]}, ["logits", "boxes"])
    picture = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    logits = onnx_runtime(model)({"x": np.float32(picture.transpose(2, 0, 1)[None] / 255)})["logits"][0]

    def assert_scores(probabilities, columns, **options):
        found = detect(model, picture, head=f"rows:{columns}/cxn,cyn,wn,hn,no-nms", **options)
        best = sorted(((row.max(), row.argmax()) for row in probabilities if row.max() > 0.25), reverse=True)
        assert len(best) > 5
        np.testing.assert_allclose([(each.score, each.class_id) for each in found], best, atol=1e-5)

    with pytest.raises(ingot.OptionError, match=r"--scores logits if each .* scores,background"):
        assert_scores(sigmoid(logits), "scores")
    assert_scores(sigmoid(logits), "scores", scores="logits")
    assert_scores((np.exp(logits) / np.exp(logits).sum(1, keepdims=True))[:, :3], "scores,background")


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("yolo", "one of scores, pixels, yolov8"),
        ("rows:x1,y1,x2,y2,conf,class", "'conf' is no column"),
        ("rows:x1,y1,x2,h,score", "a box is"),
        ("rows:x1n,y1,x2,y2,score", "all four"),
        ("rows:x1,y1,x2,y2,class", "a score and its class"),
        ("rows:x1,y1,x2,y2,score,score", "twice"),
        ("rows:x1,y1,x2,y2,score,background", "goes with scores"),
        ("rows:x1,y1,x2,y2,score/", "must follow"),
        ("rows:" + "_," * 40, "more than 31"),
        ("scores:logits", "no output 'logits'"),
        ("yolov5", r"1x20x5\) do not fit .* 'yolov5'"),
    ],
)
def test_a_wrong_head_is_explained(head, message, tmp_path):
    with pytest.raises(ingot.OptionError, match=message):
        detect(constant_model(tmp_path / "m.onnx", np.zeros((1, 20, 5))), head=head)


@pytest.mark.parametrize("row", [[*SHARES, 0.9, 1], [*SHARES, 0.1, 0.9, 0]])
def test_rt_detr_from_ultralytics_needs_no_option(row, tmp_path):
    metadata = ultralytics_metadata((64, 64), names_of(3), head="RTDETRDecoder", end2end=False)
    with ingot.load(constant_model(tmp_path / "m.onnx", padded(row)[None], metadata=metadata)) as engine:
        np.testing.assert_allclose(
            rows_of(engine.predict(BLACK).detections), [[50, 25, 150, 75, 0.9, 1]], 1e-6
        )


@pytest.mark.parametrize(("classes", "keypoints"), [(1, (17, 3)), (2, (17, 3)), (3, (6, 2)), (4, (4, 3))])
def test_classes_and_keypoints_are_counted_in_the_graph(classes, keypoints, tmp_path):
    detector = Detector(classes=classes, keypoints=keypoints)
    picture, model = detector.picture(), detector.save(tmp_path / "m.onnx")
    assert_same_objects(detect(model, picture, task="pose"), detector.expected(picture))

    table = onnx_runtime(model)({"x": np.float32(picture.transpose(2, 0, 1)[None] / 255)})["y"]
    silent = constant_model(tmp_path / "silent.onnx", table, size=detector.size)
    with pytest.raises(ingot.OptionError, match=r"--names.*--kpt-shape"):
        detect(silent, task="pose", head="yolov8")
    found = detect(silent, picture, task="pose", head="yolov8", kpt_shape=keypoints)
    assert_same_objects(found, detector.expected(picture))


def test_names_are_counted_against_an_end_to_end_head(tmp_path):
    with pytest.raises(ingot.OptionError, match="has 3 classes, but there are 4"):
        detect(
            Detector(best_class=True, top=20).save(tmp_path / "m.onnx"), head="end-to-end", names=names_of(4)
        )
    silent = constant_model(tmp_path / "silent.onnx", padded([*BOX, 0.9, 2])[None])
    with pytest.raises(ingot.InputError, match=r"class 2, but .* 0 to 1; check --names"):
        detect(silent, head="end-to-end", names=names_of(2))


@pytest.mark.parametrize(
    ("task", "head", "output", "at"),
    [
        ("detect", "yolov8", np.full((1, 7, 84), 0.1), (0, 5, 70)),
        ("detect", "yolov8", np.full((1, 7, 84), 0.5), (0, 1, 3)),
        ("detect", "yolov5", np.full((1, 84, 7), 0.1), (0, 70, 4)),
        ("detect", "yolov5", np.full((1, 84, 7), 0.5), (0, 70, 6)),
        ("detect", "end-to-end", np.zeros((1, 20, 6)), (0, 3, 4)),
        ("pose", "end-to-end", np.ones((1, 20, 10)), (0, 3, 9)),
        ("classify", "scores", np.zeros((1, 5)), (0, 3)),
        ("semantic", "pixels", np.zeros((1, 2, 8, 8)), (0, 1, 2, 3)),
    ],
)
def test_nan_is_an_error(task, head, output, at, tmp_path):
    detect(constant_model(tmp_path / "m.onnx", output), task=task, head=head)
    output[at] = np.nan
    with pytest.raises(ingot.InputError, match="NaN"):
        detect(constant_model(tmp_path / "m.onnx", output), task=task, head=head)


# ---- Scores ----


def classifier(path, logits, *tail):
    """Gives these logits for a black picture, through a tail of operators and functions."""
    net, logits = Net(), np.float32(logits)
    x = net.add(
        "Gemm", net.add("ReduceMean", "x", axes=[2, 3], keepdims=0), np.ones((3, len(logits)), "f"), logits
    )
    for step in tail:
        x = net.add(step, x) if isinstance(step, str) else step(net, x)
    return net.save(path, {"x": [1, 3, 8, 8]}, [x])


def scores_of(model, **options):
    with ingot.load(model, task="classify", **RECIPE, **options) as engine:
        return [each.score for each in sorted(engine.predict(BLACK).classes, key=lambda each: each.class_id)]


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def spelled_out_softmax(net, x):
    powers = net.add("Exp", x)
    return net.add("Div", powers, net.add("ReduceSum", powers, np.int64([1])))


def mean_of_two(net, x):
    return net.add("Div", net.add("Add", net.add("Softmax", x), net.add("Softmax", x)), np.float32(2))


@pytest.mark.parametrize("logit", [-2, -0.1, 0.1, 0.9, 2])
def test_a_lone_logit_gets_a_sigmoid(logit, tmp_path):
    assert scores_of(classifier(tmp_path / "m.onnx", [logit])) == pytest.approx([1 / (1 + np.exp(-logit))])


@pytest.mark.parametrize("logits", [[0.9, 0.1], [-6, -7], [3, 2, -4, -4, -4]], ids=str)
def test_scores_follow_the_graph_whatever_their_values(logits, tmp_path):
    path, logits = tmp_path / "m.onnx", np.array(logits)
    assert scores_of(classifier(path, logits, "Sigmoid")) == pytest.approx(
        1 / (1 + np.exp(-logits)), rel=1e-5
    )
    for tail in [], ["Softmax"], ["LogSoftmax"], ["Softmax", "Log"], [spelled_out_softmax], [mean_of_two]:
        assert scores_of(classifier(path, logits, *tail)) == pytest.approx(softmax(logits), rel=1e-5), tail


def test_quantizing_leaves_logits_logits(tmp_path):
    def rounded(net, x):
        scale = np.float32(0.05), np.int8(0)
        return net.add("DequantizeLinear", net.add("QuantizeLinear", x, *scale), *scale)

    assert scores_of(classifier(tmp_path / "m.onnx", [0.9, 0.1], rounded)) == pytest.approx(
        softmax([0.9, 0.1])
    )


def test_dynamic_quantization_leaves_logits_logits(tmp_path):
    quantize_dynamic(classifier(tmp_path / "m.onnx", [0.9, 0.1]), tmp_path / "q.onnx")
    assert scores_of(tmp_path / "q.onnx") == pytest.approx(softmax([0.9, 0.1]))


def test_probabilities_that_are_thresholded_stay_probabilities(tmp_path):
    def thresholded(net, x):
        return net.add("Mul", x, net.add("Cast", net.add("Greater", x, np.float32(0.5)), to=1))

    model = classifier(tmp_path / "m.onnx", [2, -2], "Sigmoid", thresholded)
    assert scores_of(model) == pytest.approx([sigmoid(2), 0])


def spelled_out_sigmoid(net, x):
    power = net.add("Exp", x)
    return net.add("Div", power, net.add("Add", power, np.float32(1)))


def in_hundredths(net, x):
    return net.add("Div", net.add("Round", net.add("Mul", x, np.float32(100))), np.float32(100))


def test_a_lone_value_that_is_never_negative_is_no_logit(tmp_path):
    with pytest.raises(ingot.OptionError, match="--scores logits or --scores probabilities"):
        scores_of(classifier(tmp_path / "m.onnx", [0.9], "Relu"))


@pytest.mark.parametrize(
    "tail",
    [
        ["Tanh"],
        ["Softsign"],
        ["Abs"],
        ["Exp"],
        ["Sigmoid", "Log"],
        [spelled_out_sigmoid],
        ["Softmax", in_hundredths],
    ],
)
def test_other_endings_are_asked_about(tail, tmp_path):
    model = classifier(tmp_path / "m.onnx", [0.9, 0.1], *tail)
    with pytest.raises(ingot.OptionError, match="--scores logits or --scores probabilities"):
        scores_of(model)
    [values] = onnx_runtime(model)({"x": np.zeros((1, 3, 8, 8), "f")}).values()
    assert scores_of(model, scores="probabilities") == pytest.approx(values[0], rel=1e-5)
    assert scores_of(model, scores="logits") == pytest.approx(softmax(values[0]), rel=1e-5)


def test_an_embedding_beside_the_logits_is_asked_about(tmp_path):
    net = Net()
    net.add(
        "MatMul",
        net.add("ReduceMean", "x", axes=[2, 3], keepdims=0),
        np.ones((3, 16), "f"),
        output="embedding",
    )
    net.add("Gemm", "embedding", np.ones((16, 3), "f"), np.float32([0, 2, 1]), output="logits")
    net.add("Softmax", "logits", output="probabilities")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 8, 8]}, ["embedding", "logits", "probabilities"])
    with pytest.raises(ingot.OptionError, match="--head scores:embedding or --head scores:logits"):
        scores_of(model)
    for options in {"head": "scores:logits"}, {"head": "scores:2"}, {"names": names_of(3)}:
        assert scores_of(model, **options) == pytest.approx(softmax([0, 2, 1]))


def several_outputs(path, outputs, pooled=False):
    """`outputs` makes them from the picture's own channels, as a layer gives them."""
    net = Net()
    x = net.add("Conv", "x", np.eye(3, dtype="f")[..., None, None])
    x = net.add("ReduceMean", x, axes=[2, 3], keepdims=0) if pooled else x
    return net.save(path, {"x": [1, 3, 8, 8]}, outputs(net, x))


def test_logits_beside_their_sigmoid_get_no_softmax(tmp_path):
    model = several_outputs(tmp_path / "m.onnx", lambda net, x: [x, net.add("Sigmoid", x)], pooled=True)
    assert scores_of(model) == [0.5, 0.5, 0.5]


def top_two(net, x):
    values = net.add("TopK", x, np.int64([2]))
    net.nodes[-1].output.append("classes")
    return [values, "classes"]


def best_and_class(net, x):
    return [net.add("ReduceMax", x, axes=[1]), net.add("ArgMax", x, axis=1)]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (top_two, "only the best scores"),
        (best_and_class, "only the best scores"),
        (lambda net, x: [part(net, x, 0, 1), part(net, x, 1, 2)], "more than one of the outputs"),
        (lambda net, x: [net.add("Tile", x, np.int64([20, 1]))], r"20x3\) do not fit"),
    ],
)
def test_outputs_whose_places_are_no_classes_are_refused(outputs, message, tmp_path):
    with pytest.raises(ingot.OptionError, match=message):
        scores_of(several_outputs(tmp_path / "m.onnx", outputs, pooled=True))


COLOURS = np.random.default_rng(0).permuted(np.tile(np.uint8([0, 99, 200]), (8, 8, 1)), axis=2)


def class_map_of(model):
    with ingot.load(model, task="semantic", **RECIPE) as engine:
        return engine.predict(COLOURS).class_map


def main_and_auxiliary(net, x):
    return [net.add("Conv", x, np.eye(3, dtype="f")[..., None, None]), net.add("Neg", x)]


@pytest.mark.parametrize(
    "outputs",
    [
        lambda net, x: [net.add("Cast", net.add("ArgMax", x, axis=1), to=1)],
        lambda net, x: [x, net.add("ArgMax", x, axis=1)],
        best_and_class,
        main_and_auxiliary,
    ],
)
def test_the_map_of_classes_is_found(outputs, tmp_path):
    np.testing.assert_array_equal(
        class_map_of(several_outputs(tmp_path / "m.onnx", outputs)), COLOURS.argmax(2)
    )


def matte_of_bytes(net, x):
    return [net.add("Cast", net.add("Mul", net.add("Sigmoid", part(net, x, 0, 1)), np.float32(255)), to=2)]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (lambda net, x: main_and_auxiliary(net, x)[::-1], "add --head pixels:"),
        (lambda net, x: [net.add("Squeeze", x, np.int64([0]))], r"3x8x8\) do not fit"),
        (lambda net, x: [part(net, net.add("LogSoftmax", x, axis=1), 1, 2)], "--scores logits or"),
        (matte_of_bytes, "need not be classes"),
    ],
)
def test_a_doubtful_map_is_refused(outputs, message, tmp_path):
    with pytest.raises(ingot.OptionError, match=message):
        class_map_of(several_outputs(tmp_path / "m.onnx", outputs))


def test_scores_without_their_batch_axis_are_not_read_as_one_channel():
    with pytest.raises(ingot.InputError, match=r"3x8x8\) do not fit"):
        ingot.decode([np.full((3, 8, 8), -0.5, "f")], (8, 8), task="semantic", imgsz=8)


@pytest.mark.parametrize("tail", [[], ["Sigmoid"], ["Sigmoid", "Round"]], ids=str)
def test_a_pixels_class_does_not_depend_on_the_others(tail, tmp_path):
    net = Net()
    x = net.add("Conv", "x", np.full((1, 3, 1, 1), 8.5, "f"), np.float32([-12.8]))
    for op in tail:
        x = net.add(op, x)
    picture = np.full((8, 8, 3), 131, np.uint8)  # a logit of 0.3
    with ingot.load(
        net.save(tmp_path / "m.onnx", {"x": [1, 3, 8, 8]}, [x]), task="semantic", **RECIPE
    ) as engine:
        assert engine.predict(picture).class_map.all()
        picture[0, 0] = 0
        np.testing.assert_array_equal(engine.predict(picture).class_map, picture[..., 0] > 0)
