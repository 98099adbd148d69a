"""Finds all that users' programs can name. Run by `make promises`, it adds what is new to the kept list."""

import importlib
import inspect
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

import ingot
from tests.support import COMMANDS, ROOT, flags_of
from tests.support.int8 import Net, classifier, detector, pixels, prepared

PROMISED = ROOT / "tests/compatibility/names.txt"
LIBRARY = Path(os.environ["INGOT_LIBRARY"]).resolve()
COMMAND = Path(os.environ["INGOT_COMMAND"]).resolve()


def output_of(*line, folder=None):
    process = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    assert process.returncode == 0, f"{line}: {process.stderr}"
    return process.stdout


# ---- C: what a compiled program depends on ----


def c_names(header, library):
    code = " ".join(re.sub(r"/\*.*?\*/|#.*?\n", "", header.read_text(), flags=re.DOTALL).split())
    exported = output_of("nm", "--dynamic", "--defined-only", LIBRARY.with_name(f"{library}.so")).split()
    for result, name, parameters in re.findall(r"INGOT_API (.*?)(\w+)\((.*?)\);", code):
        if name in exported:
            yield f"{library} {result}{name}({without_names(parameters)})"
    for name, value in re.findall(r"(INGOT_\w+) = (\d+)", code):
        yield f"enum {name} = {value}"
    for name, body in re.findall(r"struct (\w+) \{(.*?); \}", code):
        for place, member in enumerate(body.split("; ")):
            if "reserved" not in member:
                yield f"struct {name} {place}: {member.strip()}"


def without_names(parameters):
    return re.sub(r"(?:(?<=\*)| )\w+(?=,|$)", "", parameters)


# ---- Python ----


def python_names(path, thing):
    yield path
    if inspect.isroutine(thing):
        yield from parameter_names(path, thing)
    elif inspect.isclass(thing):
        yield from (f"{path} is a {base.__name__}" for base in thing.__bases__ if base is not object)
        for member in [*vars(thing), *inspect.get_annotations(thing)]:
            if not member.startswith("_"):
                yield from python_names(f"{path}.{member}", getattr(thing, member, None))


def parameter_names(path, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD and parameter.name != "self":
            yield f"{path}({place}: {parameter.name})"
        elif parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{path}({parameter.name}=)"


def module_names(name):
    module = importlib.import_module(name)
    for member in module.__all__:
        yield from python_names(f"python {name}.{member}", getattr(module, member))


# ---- Flags, which are also config keys and Python's keywords ----


def flag_names(command):
    text = output_of(COMMAND, command, "--help")
    yield from (f"flag {command} {flag}" for flag in flags_of(text))
    for flag, words in re.findall(r"^  (--[\w-]+) (\S+\|\S+)", text, re.MULTILINE):
        yield from (f"value {flag} {word}" for word in words.split("|") if word[0].islower())


# ---- JSON keys ----

DETECT = "--task detect --scale 255 --names names.txt"
CLASSIFY = "--task classify --scale 255"
INT8 = "--precision int8 --calib photos --max-loss 100 --effort 0"
BRIEFLY = "--iterations 2 --warmup 0"

# Between them, these print every key that is the same on all machines. They run in this order.
SAMPLE_RUNS = [
    f"build detector.onnx -o float.ingot {DETECT} --effort 0",
    f"build detector.onnx -o int8.ingot {DETECT} {INT8} --raw-io",
    f"build classifier.onnx -o classes.ingot {CLASSIFY} {INT8} --labels labels.txt",
    f"build detector.onnx -o vendor.bin {DETECT} --target qnn:sm8650 --precision fp16 --prepare-only",
    "run float.ingot clip.avi photos/0.png --draw drawn",
    "run float.ingot --input x.npy --save y.npz",
    "run classes.ingot photos/0.png",
    *(
        f"run {task}.onnx photos/0.png --task {task} --scale 255 --names names.txt"
        for task in ("pose", "obb")
    ),
    "run semantic.onnx photos/0.png --task semantic --scale 255",
    "run segment.onnx photos/0.png --task segment --scale 255 --names names.txt",
    "verify float.ingot detector.onnx --data photos --samples 2 --layers",
    "eval float.ingot --images photos --labels boxes",
    "eval classes.ingot --images photos --labels labels.txt",
    f"bench float.ingot {BRIEFLY} --input photos/0.png --layers --fps 1000",
    f"bench float.ingot {BRIEFLY} --input photos/0.png --fps 1000 --baseline last.json --max-slowdown 100000",
    "inspect int8.ingot",
    "inspect detector.onnx --pixel-format nv12 --estimate",
    "inspect detector.onnx --target hailo:hailo8",
    "export float.ingot -o exported.onnx",
    "measure --frames 2 --idle-seconds 0 --separate-startup -- sleep 0.0{frames}",
]


def write_head(path, extra_values, *other_outputs):
    """An end-to-end head that finds the same objects in any picture."""
    net = Net()
    nothing = net.add("Min", net.add("ReduceMean", "x", keepdims=0), np.float32(0))
    outputs = [[[[2, 2, 12, 12, 0.9, 0, *[1] * extra_values]] * 30], *other_outputs]
    net.save(path, {"x": [1, 3, 16, 16]}, [net.add("Add", np.float32(y), nothing) for y in outputs])


def write_sample_files(folder):
    detector(folder / "detector.onnx", extent=16)
    classifier(folder / "classifier.onnx")
    write_head(folder / "obb.onnx", 1)
    write_head(folder / "pose.onnx", 6)
    write_head(folder / "segment.onnx", 8, np.ones((1, 8, 4, 4)))
    net = Net()
    net.save(folder / "semantic.onnx", {"x": [1, 3, 16, 16]}, [net.add("Relu", "x")])

    (folder / "photos").mkdir()
    (folder / "boxes").mkdir()
    video = cv2.VideoWriter(str(folder / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (16, 16))
    for number, frame in enumerate(frames := pixels(16)):
        cv2.imwrite(str(folder / f"photos/{number}.png"), frame)
        (folder / f"boxes/{number}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        video.write(frame)
    video.release()
    (folder / "labels.txt").write_text("".join(f"{number}.png 0\n" for number in range(len(frames))))
    (folder / "names.txt").write_text("cat\ndog\n")
    np.save(folder / "x.npy", prepared(frames[:1]))


def key_paths(path, value):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in ("config", "input_shapes"):  # their keys are options, and the model's own names
                yield from key_paths(f"{path}.{key}", item)


def json_names(folder):
    write_sample_files(folder)
    for line in SAMPLE_RUNS:
        command, *arguments = line.split()
        printed = output_of(COMMAND, command, "--json", *arguments, folder=folder)
        (folder / "last.json").write_text(printed)
        for result in printed.splitlines():
            yield from key_paths(f"json {command} ", json.loads(result))
    yield from (f"json doctor .{key}" for key in ingot.doctor())  # what is below depends on the machine
    with ingot.load(folder / "float.ingot", queue_size=1, when_full="block") as engine:
        engine.predict(folder / "photos/0.png")
        yield from key_paths("json stats ", engine.stats())


def public_names(scratch):
    names = {*c_names(ROOT / "include/ingot.h", "libingot_runtime")}
    names.update(c_names(ROOT / "include/ingot_tools.h", "libingot"), json_names(scratch))
    names.update(*map(module_names, ["ingot", "ingot.ray", "ingot.backend"]), *map(flag_names, COMMANDS))
    return names


def promised_names():
    return set(PROMISED.read_text().splitlines())


def main():
    promised = promised_names()
    with tempfile.TemporaryDirectory() as scratch:
        present = public_names(Path(scratch))
    PROMISED.write_text("".join(f"{name}\n" for name in sorted(promised | present)))
    print(f"{len(present - promised)} names added to {PROMISED.relative_to(ROOT)}")
    if gone := promised - present:
        raise SystemExit("These were promised, and are gone:\n" + "\n".join(sorted(gone)))


if __name__ == "__main__":
    main()
