"""Class names in every form that users keep them in. Each case states the names that its author meant."""

import json

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import save_model

COLOURS = ["red", "sea green", "blé"]


def constant_model(path, output, **keywords):
    nodes = [
        make_node("ReduceMean", ["x"], ["mean"], keepdims=0),
        make_node("Add", ["constant", "mean"], ["y"]),
    ]
    return save_model(path, nodes, {"x": [1, 3, 32, 32]}, ["y"], {"constant": np.float32(output)}, **keywords)


def classifier_names(folder, names, count):
    """The names that a classifier of so many classes gets."""
    output = np.arange(count)[None]
    metadata = {"author": "Ultralytics", "task": "classify"}
    model = constant_model(folder / "c.onnx", output, metadata=metadata)
    return ingot.inspect(model, names=names)["names"]


def detector_names(folder, names):
    """An end-to-end head takes any number of names, so nothing but the file says how to read them."""
    metadata = {"author": "Ultralytics", "task": "detect", "end2end": "True"}
    model = constant_model(folder / "d.onnx", np.zeros((1, 300, 6)), metadata=metadata)
    return ingot.inspect(model, names=names)["names"]


def write(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def categories(*rows):
    return json.dumps(
        {"categories": [dict(zip(["id", "name", "supercategory"], r, strict=False)) for r in rows]}
    )


FORMS = {
    "numbered.txt": "0 red\n1 sea green\n2 blé\n",
    "colons.txt": "0: red\n1: sea green\n2 : blé\n",
    "points.txt": "0. red\n1. sea green\n2. blé\n",
    "tabs.txt": "00\tred\n01\tsea green\n02\tblé\n",
    "shuffled.txt": "2 blé\n0 red\n1 sea green\n",
    "titled.txt": "My colours\n0 red\n1 sea green\n2 blé\n",
    "number last.txt": "blé 2\nred 0\nsea green 1\n",
    "dict without braces.txt": "0: 'red',\n1: 'sea green',\n2: \"blé\"\n",
    "bare.csv": "0,red\n1,sea green\n2,blé\n",
    "name first.csv": "sea green,1\nred,0\nblé,2\n",
    "all quoted.csv": '"0","red"\n"1","sea green"\n"2","blé"\n',
    "heading.csv": "id,name\n0,red\n1,sea green\n2,blé\n",
    "german.csv": "Nr;Klasse;\n0;red;\n1;sea green;\n;;\n2;blé;\n",
    "pandas.csv": ",class,label\n0,2,blé\n1,0,red\n2,1,sea green\n",
    "spreadsheet.tsv": (
        "Classes\n\nIndex\tmid\tDisplay Name\tNote\n0\t/m/1\tred\t\n1\t/m/2\tsea green\tx\n2\t/m/3\tblé"
    ),
    "floats.csv": "```csv\nid,name\n2.0,blé\n,\n0.0,red\n1.0,sea green\n```\n",
    "class_idx.csv": "Class Name,class_idx\nblé,2\nred,0\nsea green,1\n",
    "target.csv": ",target,name\n0,2,blé\n1,0,red\n2,1,sea green\n",
    "padded title.csv": "Classes,,\nid,name,count\n2,blé,7\n0,red,9\n1,sea green,8\n",
    "records.json": json.dumps([{"class_id": i, "class_name": COLOURS[i]} for i in (2, 0, 1)]),
    "floats.json": json.dumps([{"label": float(i), "name": COLOURS[i]} for i in (2, 0, 1)]),
    "idx.json": '{"idx_to_class": {"2": "blé", "0": "red", "1": "sea green"}}',
    "yaml.txt": "train: images/train\nval: images/val\nnc: 3\nnames: [red, sea green, blé]\n",
    "labels.js": "export const labels = ['red', 'sea green', 'blé'];\n",
    "remark.py": "CLASSES = ['red', 'sea green',\n 'blé']  # Ann's order\n",
    "palette.csv": "name,r,g,b\nred,255,0,0\nsea green,0,255,0\nblé,0,0,255\n",
    "one column.csv": "class_name\nred\nsea green\nblé\n",
    "heading.txt": "Classes\nred\nsea green\nblé\n",
    "bullets.txt": "name:\n  - red\n  - sea green\n  - blé\n",
    "quoted.txt": '"red",\n"sea green",\n"blé"\n',
    "single quotes.txt": "'red'\n'sea green'\n'blé'\n",
    "python.txt": "['red', 'sea green', 'blé']\n",
    "json.txt": '[\n  "red",\n  "sea green",\n  "bl\\u00e9"\n]\n',
    "classes.py": "# Colours\nCLASSES = ('red', 'sea green',\n           'blé')\n",
    "commas.txt": "red,sea green, blé\n",
    "wrapped.txt": "'red', 'sea green',\n'blé'\n",
    "semicolons.csv": "red;sea green;blé",
    "comments.txt": "# my classes\n#\nred  # warm\n#pink\nsea green\nblé\n",
    "synsets.txt": "n01440764 red\nn01443537 sea green\nn01484850 blé\n",
    "keras.json": '{"blé": 2, "red": 0, "sea green": 1}',
    "keras.txt": "{'red': 0, 'sea green': 1, 'blé': 2}",
    "index.json": '{"0": ["n1", "red"], "1": ["n2", "sea green"], "2": ["n3", "blé"]}',
    "config.json": '{"label2id": {"x": 0}, "id2label": {"1": "sea green", "0": "red", "2": "blé"}}',
    "timm.json": '{"num_classes": 3, "label_names": ["red", "sea green", "blé"]}',
    "data.yaml": "nc: 3\nnames:\n  0: red\n  1: sea green\n  2: blé\n",
    "notes.json": categories((1, "sea green"), (0, "red"), (2, "blé")),
    "label_map.pbtxt": (
        "# Colours\nitem { id: 0 name: 'red' keypoints { id: 7 label: 'tip' } }\n"
        'item {\n  name: "/m/1"\n  id: 1\n  display_name: "sea green"\n}\n'
        'item: { id: 2, name: "bl\\303\\251" }\n'
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_names(tmp_path, name):
    assert detector_names(tmp_path, write(tmp_path, name, FORMS[name])) == COLOURS
    windows = "\ufeff" + FORMS[name].replace("\n", "\r\n")
    assert detector_names(tmp_path, write(tmp_path, name, windows)) == COLOURS


@pytest.mark.parametrize(
    "names",
    [
        ["7 up", "cola", "10"],
        ["7 up"],
        ["20 km/h", "30 km/h", "50 km/h"],
        ["7 up", "3 musketeers", "100 grand"],
        ["0", "1", "10", "11", "2"],
        ["1 star", "2 stars", "3 stars"],
        ["1 cent", "2 cent", "1 euro", "2 euro"],
        ["Class 1", "Class 2"],
        ["Player 1", "Player 2", "Team 3"],
        ["0-9", "1-2", "0.5 l"],
        ["1:1", "4:3", "16:9"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["!", '"', "#", "'", ",", "[", "]", "a"],
        ["red,255,0,0", "navy,0,0,128"],
        ["#cats", "#dogs"],
        ["#1 pencil", "C#", '5" nail'],
        ["[UNK]", "a", "[PAD]"],
        ["n01440764", "n01443537"],
    ],
    ids=" ".join,
)
def test_names_that_look_like_another_form_survive(tmp_path, names):
    assert detector_names(tmp_path, write(tmp_path, "n.txt", "\n".join(names))) == names
    numbered = "".join(f"{i}: {name}\n" for i, name in enumerate(names))
    if len(names) > 1:
        assert detector_names(tmp_path, write(tmp_path, "n.txt", numbered)) == names


@pytest.mark.parametrize("folders", [range(12), range(1, 4), [7, 20]])
def test_maps_between_digits_and_numbers(tmp_path, folders):
    names = sorted(map(str, folders))
    assert detector_names(tmp_path, {name: i for i, name in enumerate(names)}) == names
    assert detector_names(tmp_path, dict(enumerate(names))) == names


FROM_ONE = {
    "n.txt": "1 red\n2 sea green\n3 blé\n",
    "n.json": '{"1": "red", "2": "sea green", "3": "blé"}',
    "n.pbtxt": "".join(f"item {{ id: {i} name: '{name}' }}\n" for i, name in enumerate(COLOURS, 1)),
    "roboflow.json": categories((0, "all", "none"), *((i, name, "all") for i, name in enumerate(COLOURS, 1))),
}


@pytest.mark.parametrize("name", FROM_ONE)
def test_the_model_tells_whether_it_counts_from_one(tmp_path, name):
    file = write(tmp_path, name, FROM_ONE[name])
    assert classifier_names(tmp_path, file, 3) == COLOURS
    assert classifier_names(tmp_path, file, 4) == ["0", *COLOURS]
    with pytest.raises(ingot.FileFormatError, match="add a class 0 called 'background'"):
        detector_names(tmp_path, file)


def test_a_data_sets_ids_may_have_gaps(tmp_path):
    ids = {1: "red", 2: "sea green", 5: "blé"}
    for names in (ids, write(tmp_path, "coco.json", categories(*ids.items()))):
        assert classifier_names(tmp_path, names, 3) == COLOURS
        assert classifier_names(tmp_path, names, 6) == ["0", "red", "sea green", "3", "4", "blé"]
    assert detector_names(tmp_path, {0: "background"} | ids)[5] == "blé"


def test_the_model_tells_a_heading_from_a_class(tmp_path):
    file = write(tmp_path, "n.txt", "name\ndate\ntotal\n")
    assert classifier_names(tmp_path, file, 3) == ["name", "date", "total"]
    assert classifier_names(tmp_path, file, 2) == ["date", "total"]
    with pytest.raises(ingot.FileFormatError, match="'name', could be a heading or class 0"):
        detector_names(tmp_path, file)
    assert detector_names(tmp_path, write(tmp_path, "n.txt", "#name\ndate\ntotal\n")) == ["date", "total"]


def test_a_column_may_have_any_heading(tmp_path):
    file = write(tmp_path, "n.csv", "species\ncat\ndog\n")
    assert classifier_names(tmp_path, file, 2) == ["cat", "dog"]
    assert classifier_names(tmp_path, file, 3) == ["species", "cat", "dog"]
    with pytest.raises(ingot.FileFormatError, match="'species', could be a heading"):
        detector_names(tmp_path, file)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.txt", "red\nrosé\n".encode("cp1252"), "line 2 is not in UTF-8; save the file as UTF-8"),
        ("n.txt", b"0 a\n1 b\n3 c\n", "skip or repeat"),
        ("n.txt", b"0: a\n1: b\n1: c\n", "class 1 is both 'b' and 'c'"),
        ("n.txt", b"0: a\n99999999999: b\n", "too large"),
        ("n.csv", b"id,name\n1,b\nO,a\n", "'O' under 'id'"),
        ("n.csv", b"/m/1,cat\n/m/2,dog\n", "add a heading"),
        ("n.csv", b"0,cat,255,0,0\n1,dog,0,255,0\n", "add a heading"),
        ("n.csv", b"name,code\ncat,1\ndog,0\n", "'code' could be the class numbers"),
        ("n.csv", b",name,code\n0,cat,1\n1,dog,0\n", "'code' could be the class numbers"),
        ("n.json", b'[{"id": -1, "name": "a"}, {"id": 1, "name": "b"}]', "'a' has no class number"),
        ("n.pbtxt", b"item { id: 0 name: 'a' }\nitem { name: 'b' }", "item 2: it needs an id"),
        ("n.pbtxt", b"item { id: 0 name: 'a", "ends inside it"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ingot.FileFormatError, match=message):
        detector_names(tmp_path, tmp_path / name)


def test_decode_takes_the_same_forms(tmp_path):
    rows = np.zeros((1, 300, 6), np.float32)
    rows[0, 0] = 8, 8, 24, 24, 0.9, 1

    def label(names, **options):
        model = {"task": "detect", "imgsz": 32, "head": "end-to-end", "names": names}
        return ingot.decode([rows], (32, 32), **model, **options).detections[0].label

    for names in (
        write(tmp_path, "n.csv", FORMS["heading.csv"]),
        dict(enumerate(COLOURS)),
        np.array(COLOURS),
    ):
        assert label(names) == "sea green"
    from_one = dict(enumerate(COLOURS, 1))
    assert [label(from_one, class_count=count) for count in (3, 4)] == ["sea green", "red"]
    with pytest.raises(ingot.FileFormatError, match="class 0 has no name"):
        label(from_one)
