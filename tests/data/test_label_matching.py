"""Which of a model's classes a label means. Every model here is always right, so it must score 100%."""

import json
import re
import unicodedata

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import save_model

DIGITS = [str(i) for i in range(12)]
TORCHVISION = sorted(DIGITS)  # 0, 1, 10, 11, 2, ...
PETS = ["cat", "dog", "guinea pig"]


def paint(path, class_id):
    """The grey level of a picture is its class."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 32), (class_id,) * 3).save(path)


def build(folder, task, nodes, constants, names, **keywords):
    level = make_node("ReduceMean", ["x"], ["level"], keepdims=0)
    model = save_model(
        folder / "m.onnx", [level, *nodes], {"x": [1, 3, 32, 32]}, ["y"], constants, **keywords
    )
    ingot.build(model, folder / "m.ingot", task=task, resize="stretch", scale=1, names=names, effort=0)
    return folder / "m.ingot"


NEARNESS = [
    make_node("Sub", ["classes", "level"], ["offset"]),
    make_node("Abs", ["offset"], ["distance"]),
    make_node("Neg", ["distance"], ["nearness"]),
]


def classifier(folder, count, names=None):
    nodes = [*NEARNESS, make_node("Softmax", ["nearness"], ["y"])]
    return build(folder, "classify", nodes, {"classes": np.arange(count, dtype="f")[None]}, names)


def detector(folder, names=None):
    """End-to-end, so that only names can tell how many classes it has. It finds one box in the middle."""
    nodes = [
        make_node("Round", ["level"], ["class"]),
        make_node("Mul", ["column", "class"], ["classes"]),
        make_node("Add", ["rows", "classes"], ["y"]),
    ]
    rows = np.zeros((1, 300, 6), "f")
    rows[0, 0] = 8, 8, 24, 24, 0.9, 0
    constants = {"column": np.float32([0, 0, 0, 0, 0, 1]), "rows": rows}
    metadata = {"author": "Ultralytics", "task": "detect", "end2end": "True"}
    return build(folder, "detect", nodes, constants, names, metadata=metadata)


def score(engine, images, labels=None, **options):
    result = ingot.eval(engine, images, labels, **options)
    return result.get("top1_percent", result.get("map50_percent"))


def question(engine, images, labels=None, **options):
    with pytest.raises(ingot.IngotError) as caught:
        ingot.eval(engine, images, labels, **options)
    return str(caught.value)


# ---- Class folders ----


def folders(root, names, classes=None):
    for class_id, name in zip(classes or range(len(names)), names, strict=True):
        paint(root / "val" / name / "a.png", class_id)
    return root / "val"


@pytest.mark.parametrize(("order", "key"), [(TORCHVISION, "alphabet"), (DIGITS, "number")])
def test_numbered_folders(command, tmp_path, order, key):
    images = folders(tmp_path, order)
    assert score(classifier(tmp_path, 12, order), images) == 100
    engine = classifier(tmp_path, 12)
    asked = command("eval", engine, "--images", images, status=2).stderr
    assert "--labels-by number if '2' is class 2" in asked
    assert "--labels-by alphabet if '2' is class 4" in asked
    answered = command("eval", engine, "--images", images, "--labels-by", key, "--json")
    assert json.loads(answered.stdout)["top1_percent"] == 100


@pytest.mark.parametrize("count", [11, 20, 101])
def test_some_of_the_numbered_folders(tmp_path, count):
    names, engine = ["0", "2", "9", str(count - 1)], classifier(tmp_path, count)
    images = folders(tmp_path, names, [sorted(map(str, range(count))).index(name) for name in names])
    assert "several ways" in question(engine, images)
    assert score(engine, images, labels_by="alphabet") == 100


@pytest.mark.parametrize("names", [None, ["background", *(f"kind {i}" for i in range(1000))]], ids=bool)
@pytest.mark.parametrize(("first", "key"), [(1, "shifted"), (0, "number")])
def test_imagenets_numbers_and_a_background_class(tmp_path, names, first, key):
    engine, numbers = classifier(tmp_path, 1001, names), [0, 7, 200]
    images = folders(tmp_path, [str(number) for number in numbers], [number + first for number in numbers])
    (listed := tmp_path / "val.txt").write_text("".join(f"{n}/a.png {n}\n" for n in numbers))
    for labels in (None, listed):
        assert f"--labels-by {key} if" in question(engine, images, labels)
        assert score(engine, images, labels, labels_by=key) == 100


@pytest.mark.parametrize(
    "names",
    [DIGITS[:10], DIGITS[1:6], [f"{i:03}" for i in range(12)], ["0", "1", "A", "a"], PETS],
    ids="-".join,
)
def test_folders_with_one_reading_need_no_names(tmp_path, names):
    assert score(classifier(tmp_path, len(names)), folders(tmp_path, names)) == 100


@pytest.mark.parametrize("stem", ["", "class"])
def test_folders_that_count_from_one(tmp_path, stem):
    engine, images = classifier(tmp_path, 12), folders(tmp_path, [f"{stem}{i}" for i in range(1, 13)])
    assert re.findall(r"--labels-by (\w+)", question(engine, images)) == ["alphabet", "order"]
    assert score(engine, images, labels_by="order") == 100


def test_spellings_of_one_name(tmp_path):
    names = ["T-shirt", "ice cream", "Éclair", "Кошка", "potted plant", "tv", "A", "A-"]
    spelt = [
        "tshirt",
        "Ice_Cream",
        unicodedata.normalize("NFD", "éclair"),
        "кошка",
        "pottedplant",
        "tvmonitor",
    ]
    assert score(classifier(tmp_path, 8, names), folders(tmp_path, [*spelt, "a", "a-"])) == 100


@pytest.mark.parametrize(
    ("names", "spelt"), [(["dog", "cat"], ["dogs", "cats"]), (["60", "20"], ["50", "20"])], ids=str
)
def test_names_that_disagree_are_never_matched_by_position(tmp_path, names, spelt):
    engine, images = classifier(tmp_path, 2, names), folders(tmp_path, spelt)
    assert f"'{spelt[0]}'" in question(engine, images)
    assert "--label-map" in question(engine, images)
    assert score(engine, images, label_map=dict(zip(spelt, names, strict=True))) == 100
    (tmp_path / "spelt.txt").write_text("\n".join(spelt))
    assert score(engine, images, label_map=tmp_path / "spelt.txt") == 100
    assert "'bird' is not the name" in question(engine, images, label_map=f"{spelt[0]}=bird")


def test_synset_folders(tmp_path):
    synsets = {"n01440764": "tench, Tinca tinca", "n01443537": "goldfish", "n01484850": "shark"}
    words = tmp_path / "synset_words.txt"
    words.write_text("".join(f"{synset} {name}\n" for synset, name in synsets.items()))
    engine, images = classifier(tmp_path, 3, words), folders(tmp_path, synsets)
    assert score(engine, images) == 100
    some = folders(tmp_path / "some", ["n01484850"], [2])
    assert "--label-map FILE" in question(engine, some)
    assert score(engine, some, label_map=words) == 100
    engine = classifier(tmp_path, 4, ["background", *synsets.values()])
    assert score(engine, folders(tmp_path / "shifted", synsets, [1, 2, 3])) == 100
    assert "'n01440764'" in question(classifier(tmp_path, 3, ["shark", "tench", "goldfish"]), images)


def test_splits_are_not_classes(tmp_path):
    assert "for each split" in question(classifier(tmp_path, 2), folders(tmp_path, ["train/a", "val/a"]))


def test_a_list_of_digits_for_a_model_whose_names_are_digits(tmp_path):
    engine, images = classifier(tmp_path, 12, TORCHVISION), folders(tmp_path, TORCHVISION)
    for key, labels in {"name": TORCHVISION, "number": DIGITS}.items():
        lines = [f"{folder}/a.png {label}\n" for folder, label in zip(TORCHVISION, labels, strict=True)]
        (tmp_path / "list.txt").write_text("".join(lines))
        assert f"--labels-by {key}" in question(engine, images, tmp_path / "list.txt")
        assert score(engine, images, tmp_path / "list.txt", labels_by=key) == 100


# ---- Boxes ----


@pytest.fixture
def pets(tmp_path):
    for class_id, name in enumerate(PETS):
        paint(tmp_path / f"set/images/val/{name}.png", class_id)
    return tmp_path / "set/images/val"


def yolo_labels(pets, order, place="labels/val"):
    folder = pets.parents[1] / place
    folder.mkdir(parents=True)
    for number, name in enumerate(order):
        (folder / f"{name}.txt").write_text(f"{number} .5 .5 .5 .5\n")
    return folder


ORDER = ["guinea pig", "cat", "dog"]
BESIDE = {
    "classes.txt": "Guinea-Pig\r\ncat\r\ndog\r\nunused\r\n",
    "labels.txt": "guinea pig\ncat\ndog\n",
    "../class_names.txt": "guinea pig\ncat\ndog\n",
    "../obj.names": "guinea_pig\ncat\ndog\n",
    "../notes.json": json.dumps({"categories": [{"id": i, "name": name} for i, name in enumerate(ORDER)]}),
    "../../data.yaml": f"nc: 3\nnames: {ORDER}\n",
}


@pytest.mark.parametrize("file", BESIDE)
def test_yolo_labels_follow_the_names_beside_them(tmp_path, pets, file):
    labels = yolo_labels(pets, ORDER)
    (labels / file).write_text(BESIDE[file])
    (labels / "../../settings.yaml").write_text("epochs: [")
    assert score(detector(tmp_path, PETS), pets, labels) == 100


@pytest.mark.parametrize("place", ["val/labels", "val/annotations", "labels/val/day", "annotations"])
def test_yolo_names_at_the_root_of_any_layout(tmp_path, pets, place):
    labels = yolo_labels(pets, ORDER, place)
    (pets.parents[1] / "data.yaml").write_text(f"names: {ORDER}\n")
    assert score(detector(tmp_path, PETS), pets, labels) == 100


def test_yolo_names_that_do_not_match(tmp_path, pets):
    engine, labels = detector(tmp_path, PETS), yolo_labels(pets, PETS)
    (labels / "classes.txt").write_text("Katze\nHund\nguinea pig\n")
    assert re.search("classes.txt: .*'Katze', 'Hund'.*--labels-by number", question(engine, pets, labels))
    assert score(engine, pets, labels, labels_by="number") == 100
    (labels / "obj.names").write_text("\n".join(PETS))
    assert "'Katze' in" in question(engine, pets, labels)


def coco_labels(folder, ids, spelt=PETS, parent=False):
    categories = [{"id": i, "name": name} for i, name in zip(ids, spelt, strict=True)]
    labels = {
        "images": [{"id": i, "file_name": f"{name}.png"} for i, name in enumerate(PETS)],
        "categories": [{"id": 0, "name": "pets"}] * parent + categories,
        "annotations": [{"image_id": i, "category_id": c, "bbox": [8, 8, 16, 16]} for i, c in enumerate(ids)],
    }
    (folder / "coco.json").write_text(json.dumps(labels))
    return folder / "coco.json"


@pytest.mark.parametrize("parent", [False, True])
def test_coco_categories_that_count_from_one(tmp_path, pets, parent):
    labels = coco_labels(tmp_path, [1, 2, 3], parent=parent)
    assert score(detector(tmp_path, PETS), pets, labels) == 100
    nameless = detector(tmp_path)
    assert "--labels-by order if 'cat' is class 0" in question(nameless, pets, labels)
    assert score(nameless, pets, labels, labels_by="order") == 100


def test_coco_categories_in_other_words(tmp_path, pets):
    engine = detector(tmp_path, PETS)
    labels = coco_labels(tmp_path, [1, 0, 2], ["cats", "dogs", "guinea pig"])
    assert "'dogs', 'cats'" in question(engine, pets, labels)
    assert score(engine, pets, labels, label_map=["cats=cat", "dogs=1"]) == 100


@pytest.mark.filterwarnings("ignore:accuracy was checked on")
def test_the_int8_check_reads_labels_in_the_same_way(tmp_path):
    nodes = [
        make_node("Conv", ["x", "w"], ["features"]),
        make_node("ReduceMean", ["features"], ["logits"], axes=[2, 3], keepdims=0),
        make_node("Softmax", ["logits"], ["y"]),
    ]
    weights = {"w": np.eye(3, dtype="f").reshape(3, 3, 1, 1).repeat(3, 2).repeat(3, 3)}
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 16, 16]}, ["y"], weights)
    for number in range(48):
        colour = ["rot", "gruen", "blau"][number % 3]
        (tmp_path / "val" / colour).mkdir(parents=True, exist_ok=True)
        pixel = np.roll([200 + number, number, 0], number % 3)
        noise = np.random.default_rng(number).integers(0, 8, (16, 16, 3))
        Image.fromarray(np.uint8(noise + pixel)).save(tmp_path / "val" / colour / f"{number}.png")
    options = {"task": "classify", "scale": 255, "names": ["red", "green", "blue"], "precision": "int8"}
    options |= {"calib": tmp_path / "val", "labels": tmp_path / "val", "effort": 0}
    with pytest.raises(ingot.IngotError, match="'blau', 'gruen', 'rot'"):
        ingot.build(model, tmp_path / "m.ingot", **options)
    spelt = {"rot": "red", "gruen": "green", "blau": "blue"}
    gate = ingot.build(model, tmp_path / "m.ingot", label_map=spelt, **options)["int8"]["gate"]
    assert list(gate["accuracy_percent"].values()) == [100, 100]
