"""The script that reads Hailo's archives takes any damage. It is Python, so libFuzzer does not reach it."""

import io
import json
import random
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support import ROOT

sys.path += [str(ROOT / "src/vendors" / folder / "scripts") for folder in ("common", "hailo")]
import hailo_archive

ODD_VALUES = [None, 0, -1.5, True, "", "in", "out", [], [[]], ["out"], ["../x"], {}, {"type": "input_layer"}]
REQUEST = {
    "inputs": [{"name": "x", "shape": [1, 4, 4, 3]}],
    "outputs": [{"name": "y", "node": "conv", "shape": [1, 4, 4, 8]}],
    "changes_outputs": False,
}


def network():
    layers = {
        "in": {"type": "input_layer", "original_names": ["x"], "output_shapes": [[-1, 4, 4, 3]]},
        "conv": {"type": "conv", "input": ["in"], "original_names": ["conv"]},
        "out": {"type": "output_layer", "input": ["conv"], "output_shapes": [[-1, 4, 4, 8]]},
    }
    return {"m.metadata.json": {"hn": "m.hn"}, "m.hn": {"layers": layers}, "../escape.hn": {}}


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def archive(members):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as tar:
        for name, value in members.items():
            (info := tarfile.TarInfo(name)).size = len(text := json.dumps(value).encode())
            tar.addfile(info, io.BytesIO(text))
    return bytearray(stream.getvalue())


def damaged(chance):
    members = network()
    holder, key = chance.choice(list(places(members)))
    if chance.random() < 0.2:
        contents = archive(members)
        contents[chance.randrange(2600)] = chance.randrange(256)
        return contents[: chance.randrange(6000)]
    holder[key] = chance.choice(ODD_VALUES)
    if chance.random() < 0.2:
        del holder[key]
    return archive(members)


def accepts(contents):
    for name in ("parsed.har", "optimized.har"):
        Path(name).write_bytes(contents)
    try:
        hailo_archive.main("match")
        hailo_archive.main("check")
    except SystemExit:
        return False
    return True


@pytest.mark.slow
def test_damage_ends_in_a_message_and_nothing_is_extracted(tmp_path, monkeypatch):
    (tmp_path / "bundle").mkdir()
    monkeypatch.chdir(tmp_path / "bundle")
    Path("request.json").write_text(json.dumps(REQUEST))
    Path("model.alls").write_text("normalization(input_layer1)")
    assert accepts(archive(network()))
    before, chance = set(tmp_path.rglob("*")), random.Random(0)
    assert 0 < sum(accepts(damaged(chance)) for _ in range(400)) < 400
    assert set(tmp_path.rglob("*")) == before
