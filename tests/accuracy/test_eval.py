"""`ingot eval`: its figures against COCO's evaluator, and every form of labels."""

import copy
import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import random_array, save_model

NAMES = ["red", "sea green", "blüe", "d", "e", "f"]


def evaluate(command, engine, images, labels=None, status=0):
    process = command(
        "eval", engine, "--images", images, "--json", *(["--labels", labels] if labels else []), status=status
    )
    return json.loads(process.stdout or "null"), process.stderr


# ---- Classes ----


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """The brightest channel comes first; then the other two; then classes 3, 4 and 5."""
    folder = tmp_path_factory.mktemp("classifier")
    nodes = [
        make_node("ReduceMean", ["x"], ["m"], axes=[2, 3], keepdims=0),
        make_node("Concat", ["m", "rest"], ["y"], axis=1),
    ]
    model = save_model(
        folder / "m.onnx", nodes, {"x": [1, 3, 4, 4]}, ["y"], {"rest": np.float32([[-1, -2, -3]])}
    )
    ingot.build(model, folder / "m.ingot", task="classify", scale=255, names=NAMES, effort=0)
    return folder / "m.ingot"


def paint(path, channel):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 6), tuple(200 * (channel == i) for i in range(3))).save(path)


@pytest.fixture
def colours(tmp_path):
    for name, channel in {"a.png": 0, "b 2.png": 1, "é,ü.png": 2, "deep/d.png": 0}.items():
        paint(tmp_path / "val" / name, channel)
    return tmp_path / "val"


LIST = "a.png 0\nb 2.png 1\né,ü.png 4\ndeep/d.png 5\n"
LISTS = {
    "plain": LIST.encode(),
    "windows": ("\ufeff" + LIST.replace("\n", " \r\n\r\n").replace("/", "\\")).encode(),
    "headed": f"image,label\n{LIST}".encode(),
    "utf-16": LIST.encode("utf-16"),
    "from above": "".join(f"./data/val/{line}\n" for line in LIST.splitlines()).encode(),
    "table": 'a.png\t0\nb 2.png;1.0\n"é,ü.png","4"\n,\ndeep/d.png,5'.encode(),
    "pandas": ',file,label\n0,a.png,0\n1,b 2.png,1\n2,"é,ü.png",4\n3,deep/d.png,5\n'.encode(),
    "spreadsheet": (
        "Results\n\n\tClass\tFile\tNote\n\t0\ta.png\t\n\t1\tb 2.png\t3\n\te\té,ü.png\t\n\t5\tdeep/d.png\tok"
    ).encode(),
    "notes": (
        'file;class;note\r\na.png;0;"two;\r\n""lines"""\r\n;;\r\n\r\n b 2.png ; 1 ;5" nail\r\n'
        "é,ü.png;4;\r\ndeep/d.png;5;"
    ).encode(),
    "names": "a.png Red\nb 2.png sea_green\né,ü.png e\ndeep/d.png f\n".encode(),
}


@pytest.mark.parametrize("form", LISTS)
def test_lists(command, classifier, colours, tmp_path, form):
    (tmp_path / "list.txt").write_bytes(LISTS[form])
    result, warnings = evaluate(command, classifier, colours, tmp_path / "list.txt")
    assert [result[key] for key in ["image_count", "top1_percent", "top5_percent"]] == [4, 50, 75]
    assert not warnings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.png", "expected an image"),
        ("a.png 6", "no class 6"),
        ("a.png -1", "no class -1"),
        ("a.png 0.5", "no class 0.5"),
        ("a.png nan", "no class"),
        ("a.png pink", "'pink'"),
        ("b 2.png 0", "labelled twice"),
    ],
)
def test_a_malformed_list_names_the_line(command, classifier, colours, tmp_path, line, message):
    (tmp_path / "list.txt").write_text(f"b 2.png 1\r\n\r\n{line}\r\n")
    result, errors = evaluate(command, classifier, colours, tmp_path / "list.txt", status=1)
    assert result is None
    assert "list.txt, line 3" in errors
    assert message in errors


@pytest.mark.parametrize(
    "text", ["id,file,label\n1,a.png,0,3\n", "id,file,label\n1,a.png,\n", "a.png 0\nfile,label\n"]
)
def test_a_row_that_does_not_fit_the_heading_is_refused(command, classifier, colours, tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert "line 2: expected" in evaluate(command, classifier, colours, tmp_path / "list.csv", status=1)[1]


def test_a_quote_that_is_never_closed_names_its_line(command, classifier, colours, tmp_path):
    (tmp_path / "list.csv").write_text(
        'file,label,note\na.png,0,"one\ntwo"\nb 2.png,1,"open\ndeep/d.png,5,x\n'
    )
    assert "line 4: a quote" in evaluate(command, classifier, colours, tmp_path / "list.csv", status=1)[1]


def test_unusable_images_are_named_and_the_rest_is_scored(command, classifier, colours, tmp_path):
    (colours / "a.png").write_bytes(b"not a picture")
    (colours / "loop").symlink_to(".")
    (tmp_path / "list.txt").write_text("a.png 0\nb 2.png 1\ngone.png 1\ndeep/d.png 1\n")
    result, errors = evaluate(command, classifier, colours, tmp_path / "list.txt", status=1)
    assert [result[key] for key in ["image_count", "skipped_count", "unlabeled_count", "top1_percent"]] == [
        2,
        2,
        1,
        50,
    ]
    assert all(name in errors for name in ["a.png", "gone.png", "é,ü.png"])
    with pytest.warns(ingot.IngotWarning), pytest.raises(ingot.FileFormatError, match="2 of 4") as caught:
        ingot.eval(classifier, colours, tmp_path / "list.txt")
    assert caught.value.report == result


@pytest.mark.parametrize(
    ("folders", "top1", "message"),
    [
        (["red", "Sea_Green", "blüe"], 100, ""),
        (["0", "1", "2"], 100, ""),
        (["n10", "n2", "n3", "n4", "n5", "n6"], None, "--labels-by alphabet"),
        (["cat", "dog"], None, "--names"),
        (["0", "6"], None, "--names"),
        (["a", "b", "c", "g", "h", "red"], None, "--names"),
    ],
)
def test_class_folders(command, classifier, tmp_path, folders, top1, message):
    for index, folder in enumerate(folders):
        paint(tmp_path / folder / "x.png", index % 3)
    result, errors = evaluate(command, classifier, tmp_path, status=0 if top1 else 1)
    assert (result and result["top1_percent"]) == top1
    assert message in errors if message else not errors


def test_wrong_usage(command, classifier, colours, tmp_path):
    assert "--images" in command("eval", classifier, status=2).stderr
    assert "--labels" in evaluate(command, classifier, colours / "deep", status=2)[1]
    assert "--task" in evaluate(command, classifier.with_suffix(".onnx"), colours, status=1)[1]
    (tmp_path / "empty.txt").touch()
    assert (
        "none of the 4 images" in evaluate(command, classifier, colours, tmp_path / "empty.txt", status=1)[1]
    )


# ---- Boxes ----


def detect(engine, paths):
    with ingot.load(engine) as loaded:
        return [loaded.predict(path, conf=0.001, multi_label=True).detections for path in paths]


def corner_and_size(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def coco_labels(paths, objects, names, ids):
    """`objects` has, for each image, its (class, [x, y, width, height], crowd)."""
    images = []
    for number, path in enumerate(paths):
        with Image.open(path) as image:
            images.append(
                {"id": number, "file_name": path.name, "width": image.width, "height": image.height}
            )
    annotations = [
        {
            "image_id": number,
            "category_id": ids[class_id],
            "bbox": box,
            "area": box[2] * box[3],
            "iscrowd": int(crowd),
        }
        for number, some in enumerate(objects)
        for class_id, box, crowd in some
    ]
    return {
        "info": {},
        "images": images,
        "annotations": [{"id": i + 1, **item} for i, item in enumerate(annotations)],
        "categories": [{"id": i, "name": name} for i, name in zip(ids, names, strict=True)],
    }


def assert_agrees_with_coco(result, labels, detections):
    truth = pytest.importorskip("pycocotools.coco").COCO()
    truth.dataset = copy.deepcopy(labels)
    truth.createIndex()
    ids = [category["id"] for category in labels["categories"]]
    found = [
        {"image_id": number, "category_id": ids[d.class_id], "bbox": corner_and_size(d.box), "score": d.score}
        for number, some in enumerate(detections)
        for d in some
    ]
    judge = pytest.importorskip("pycocotools.cocoeval").COCOeval(truth, truth.loadRes(found), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    assert [result["map50_95_percent"], result["map50_percent"]] == pytest.approx(
        100 * judge.stats[:2], abs=1e-3
    )
    assert result["boxes_over_25"] == sum(d["score"] > 0.25 for d in found)
    assert result["boxes_over_50"] == sum(d["score"] > 0.5 for d in found)


class Scene:
    """A detector with random weights, images, and labels that are some of its own boxes, moved a little."""

    def __init__(self, folder):
        nodes = [
            make_node("Flatten", ["x"], ["flat"]),
            make_node("MatMul", ["flat", "w"], ["logits"]),
            make_node("Reshape", ["logits", "shape"], ["rows"]),
            make_node("Sigmoid", ["rows"], ["shares"]),
            make_node("Mul", ["shares", "sizes"], ["y"]),
        ]
        sizes = np.float32([32, 32, 12, 12, 1, 0.6, 0.6]).reshape(7, 1)
        weights = {"w": random_array(3072, 7 * 200) / 60, "shape": np.int64([1, 7, 200]), "sizes": sizes}
        model = save_model(folder / "m.onnx", nodes, {"x": [1, 3, 32, 32]}, ["y"], weights)
        self.engine, self.images = folder / "m.ingot", folder / "images"
        ingot.build(
            model, self.engine, head="yolov8", resize="stretch", mean=0.5, std=0.15, names=NAMES[:3], effort=0
        )
        rng = np.random.default_rng(1)
        self.images.mkdir()
        self.paths = [self.images / f"nº {i}.v2.png" for i in range(6)]
        for path in self.paths:
            Image.fromarray(rng.integers(0, 256, (60, 100, 3), np.uint8)).save(path)
        self.detections = detect(self.engine, self.paths)
        self.objects = [
            [
                (d.class_id, (corner_and_size(d.box) * rng.uniform(0.95, 1, 4)).tolist(), False)
                for d in some
                if rng.random() < 0.4
            ]
            for some in self.detections[:-1]
        ] + [[]]

    def coco(self, objects=None, names=NAMES[:3], ids=(1, 13, 90)):
        return coco_labels(self.paths, objects or self.objects, names, ids)

    def write_yolo(self, folder, polygons=False, spell=str):
        folder.mkdir()
        for path, some in zip(self.paths, self.objects, strict=True):
            lines = []
            for class_id, box, _ in some:
                x, y, w, h = np.divide(box, [100, 60, 100, 60])
                values = (
                    [x, y + h, x + w / 2, y, x + w, y + h / 2] if polygons else [x + w / 2, y + h / 2, w, h]
                )
                lines.append(" ".join(map(str, [class_id, *values])) + "\n")
            (folder / f"{path.stem}.txt").write_bytes(spell("".join(lines)).encode())
        return folder


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("scene"))


@pytest.mark.parametrize("form", ["plain", "polygons", "windows"])
def test_yolo_labels_agree_with_coco(command, scene, tmp_path, form):
    spell = (lambda text: "\ufeff" + text.replace("\n", "\t\r\n\r\n")) if form == "windows" else str
    labels = scene.write_yolo(tmp_path / "labels", form == "polygons", spell)
    result, warnings = evaluate(command, scene.engine, scene.images, labels)
    assert 5 < result["map50_95_percent"] < result["map50_percent"] < 95
    assert max(sum(d.class_id == 0 for d in some) for some in scene.detections) > 100  # COCO's cap applies
    assert not warnings
    assert_agrees_with_coco(result, scene.coco(), scene.detections)


@pytest.mark.parametrize(
    ("names", "ids"),
    [(NAMES[:3], (1, 13, 90)), (NAMES[:3], (7, 0, 3)), ([None] * 3, (1, 13, 90)), ([None] * 3, (0, 1, 2))],
)
def test_coco_labels_with_crowds_agree_with_coco(command, scene, tmp_path, names, ids):
    labels = scene.coco(
        [[(i % 3, [10, 5, 50, 40], True), *some] for i, some in enumerate(scene.objects)], names, ids
    )
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    result, _ = evaluate(command, scene.engine, scene.images, tmp_path / "labels.json")
    assert result["object_count"] == sum(map(len, scene.objects))
    assert_agrees_with_coco(result, labels, scene.detections)


def test_images_and_labels_that_lack_each_other_are_reported(command, scene, tmp_path):
    labels = scene.write_yolo(tmp_path / "labels")
    whole, _ = evaluate(command, scene.engine, scene.images, labels)
    (labels / f"{scene.paths[-1].stem}.txt").rename(labels / "stray.txt")
    (labels / "classes.txt").write_text("red\n")
    result, warnings = evaluate(command, scene.engine, scene.images, labels)
    assert result == whole | {"unlabeled_count": 1, "unmatched_count": 1}
    assert "stray.txt" in warnings
    assert scene.paths[-1].name in warnings

    coco = scene.coco()
    coco["images"][0]["file_name"] = "stray.png"
    coco["images"][1]["width"] = 50
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    result, errors = evaluate(command, scene.engine, scene.images, tmp_path / "labels.json", status=1)
    assert [result[f"{key}_count"] for key in ["image", "skipped", "unlabeled", "unmatched"]] == [4, 1, 1, 1]
    assert all(part in errors for part in ["stray.png", scene.paths[0].name, "labels are for 60x50"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("3 .5 .5 .1 .1", "no class 3"),
        ("0 .5 .5 .1", "4 numbers"),
        ("0 .5 .5 .1 .1 .9", "6 numbers"),
        ("0 50 30 10 10", "50 is not between"),
        ("0 .5 .5 -.001 .1", "not between"),
        ("0 0,5 0,5 0,1 0,1", "'0,5' is not"),
        ("0 nan .5 .1 .1", "'nan' is not"),
    ],
)
def test_malformed_yolo_labels_name_the_line(command, scene, tmp_path, line, message):
    (tmp_path / f"{scene.paths[0].stem}.txt").write_text(f"0 .5 .5 .1 .1\n\n{line}\n")
    _, errors = evaluate(command, scene.engine, scene.images, tmp_path, status=1)
    assert f"{scene.paths[0].stem}.txt, line 3" in errors
    assert message in errors


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"category_id": 2}, "annotations[1]: no category has the id 2"),
        ("annotations", {"image_id": 99}, "no image has the id 99"),
        ("annotations", {"bbox": [1, 2, 3]}, "bbox"),
        ("annotations", {"iscrowd": "1"}, "iscrowd"),
        ("images", {"id": 0}, "used twice"),
        ("images", {"file_name": None}, "file_name"),
        ("categories", {"id": 1}, "two categories"),
        ("categories", {"name": "unheard of", "id": 13.5}, "whole number"),
    ],
)
def test_malformed_coco_labels(command, scene, tmp_path, part, change, message):
    labels = scene.coco()
    labels[part][1] |= change
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    _, errors = evaluate(command, scene.engine, scene.images, tmp_path / "labels.json", status=1)
    assert "labels.json" in errors
    assert message in errors


def test_categories_that_the_model_cannot_be_shown_to_have_are_refused(command, scene, tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps(scene.coco(names="wxyz", ids=(1, 2, 3, 4))))
    assert "--names" in evaluate(command, scene.engine, scene.images, tmp_path / "labels.json", status=1)[1]


def test_yolo11n(data):
    images, model = data / "coco/images/val", data / "models/yolo11n_640.onnx"
    result = ingot.eval(model, images, data / "coco/labels/val")
    assert result["map50_95_percent"] == pytest.approx(45.5, abs=0.3)

    paths, objects = sorted(images.iterdir()), []
    for path in paths:
        with Image.open(path) as image:
            scale = np.tile(image.size, 2)
        lines = (data / f"coco/labels/val/{path.stem}.txt").read_text().splitlines()
        rows = [[float(word) for word in line.split()] for line in lines]
        objects.append(
            [(int(c), (scale * [x - w / 2, y - h / 2, w, h]).tolist(), False) for c, x, y, w, h in rows]
        )
    assert_agrees_with_coco(result, coco_labels(paths, objects, range(80), range(80)), detect(model, paths))
