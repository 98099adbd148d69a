"""Compiles qat.bc with hbdk4: split, transpose, preprocess, convert, save, compile and estimate.

Runs in the bundle, in Horizon's environment. request.json names inputs as the user did, since only
hbdk4 can tell what inputs the model has.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
RANGES = {"bt601-limited": "video", "bt601-full": "full"}


@dataclass
class Source:
    """An input as the file has it, and what the options say of it."""

    name: str
    shape: list[int]
    split_axis: int | None
    recipe: Json


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def find_input(names: list[str], option: str, wanted: str) -> int:
    """A name wins over an index."""
    if wanted in names:
        return names.index(wanted)
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    listed = ", ".join(f"{i} '{name}'" for i, name in enumerate(names))
    sys.exit(f"{flag(option)}: the model has no input '{wanted}'; it has {listed}")


def is_image(shape: list[int]) -> bool:
    return len(shape) == 4 and bool({shape[1], shape[3]} & {1, 3})


def read_sources(function: Any, request: Json) -> list[Source]:
    sources = [Source(port.name, list(port.type.shape), None, {}) for port in function.flatten_inputs]
    names = [source.name for source in sources]
    for wanted, axis in request["splits"]:
        source = sources[find_input(names, "split", wanted)]
        if not -len(source.shape) <= axis < len(source.shape):
            sys.exit(f"--split {wanted}:{axis}: the input is {source.shape}, which has no such axis")
        source.split_axis = axis % len(source.shape)
    for entry in request["recipes"]:  # that for all images comes first, so a named input's wins
        for option, value in entry["recipe"].items():
            if value is None:
                continue
            if entry["input"] is None:
                chosen = [source for source in sources if is_image(source.shape)]
            else:
                chosen = [sources[find_input(names, option, entry["input"])]]
            if not chosen:
                sys.exit(f"{flag(option)}: no input looks like an image; write {flag(option)} INPUT=VALUE")
            for source in chosen:
                source.recipe[option] = value
    return sources


def colour_mode(pixel_format: str, model_color: str, recipe: Json, yuv_model: bool) -> str:
    """A YUV mode is chosen only for frames that are YUV, since it changes what the input expects."""
    is_yuv = pixel_format in ("nv12", "yuv444")
    if pixel_format == model_color or (is_yuv and yuv_model):
        return "skip"
    if yuv_model or model_color == "gray" or not (is_yuv or pixel_format in ("rgb", "bgr")):
        sys.exit(
            f"--pixel-format: hbdk4 does not convert {pixel_format} to {'yuv' if yuv_model else model_color}"
        )
    if not is_yuv:
        return f"{pixel_format}2{model_color}"
    color = recipe.get("color", "bt601-limited")
    if color not in RANGES:
        sys.exit(f"for Horizon, --color may be {' or '.join(RANGES)}")
    return f"yuvbt601{RANGES[color]}2{model_color}"


def channel_numbers(recipe: Json, option: str, default: float, channels: int) -> list[float]:
    numbers: list[float] = recipe.get(option, [default] * 3)
    if len(set(numbers)) == 1:
        return numbers[:1] * channels
    if channels != len(numbers):
        sys.exit(f"{flag(option)} {numbers} does not suit an input of {channels} channels")
    return numbers


def insert_recipe(port: Any, recipe: Json, yuv_model: bool) -> None:
    """Each insertion goes upstream of the last."""
    name, shape = port.name, list(port.type.shape)
    if not is_image(shape):
        sys.exit(f"input '{name}' is {shape}, which is no image")
    layout = recipe.get("model_layout", "nhwc" if shape[3] in (1, 3) and shape[1] != 3 else "nchw")
    _, height, width, channels = shape if layout == "nhwc" else [shape[i] for i in (0, 2, 3, 1)]
    model_color = recipe.get("model_color", "gray" if channels == 1 else "rgb")
    pixel_format = recipe.get("pixel_format", "gray" if channels == 1 else "rgb")
    if pixel_format == "nv12" and (height % 2 or width % 2):
        sys.exit(f"NV12 needs an even height and width, and those of input '{name}' are {height}x{width}")
    if "scale" not in recipe:
        sys.exit(
            f"the model does not say how the pixels of input '{name}' are normalized; add --recipe "
            "imagenet|unit|signed|raw, or --scale, --mean and --std (--scale 255 alone gives 0 to 1)"
        )
    scale = float(recipe["scale"])
    divisor = int(scale) if scale.is_integer() else 1  # it is a whole number, and 256 if it is left out
    mean, std = (
        [number * (scale / divisor) for number in channel_numbers(recipe, option, default, channels)]
        for option, default in (("mean", 0.0), ("std", 1.0))
    )
    if layout == "nchw":
        port = port.insert_transpose(permutes=[0, 3, 1, 2])
    mode = colour_mode(pixel_format, model_color, recipe, yuv_model)
    port = port.insert_image_preprocess(mode=mode, divisor=divisor, mean=mean, std=std, is_signed=True)
    if pixel_format in ("nv12", "gray"):
        port.insert_image_convert(pixel_format)


def insert_nodes(function: Any, sources: list[Source], yuv_model: bool) -> None:
    """From last to first, since an insertion renumbers the inputs after it."""
    for index, source in reversed(list(enumerate(sources))):
        axis, count = source.split_axis, 1
        if axis is None and source.recipe and source.shape[0] > 1:
            axis = 0  # each camera has its own buffer
        if axis is not None:
            function.flatten_inputs[index].insert_split(dim=axis)
            count = source.shape[axis]
        for part in reversed(range(count) if source.recipe else ()):
            insert_recipe(function.flatten_inputs[index + part], source.recipe, yuv_model)


def make_raw(function: Any, request: Json) -> None:
    if request["all_raw"]:
        function.remove_io_op(op_types=["Quantize", "Dequantize"])
        return
    for name in sorted(set(request["raw_ports"])):
        ports = [*function.flatten_inputs, *function.flatten_outputs]
        port = ports[find_input([port.name for port in ports], "raw_io", name)]
        removed, reason = port.remove_attached_op() if port.is_removable[0] else port.is_removable
        if not removed:
            sys.exit(f"--raw-io: '{name}' cannot be raw: {reason}")


def describe_port(port: Any) -> Json:
    quantization = getattr(port, "quant_info", None)
    kind = getattr(port.type, "np_dtype", None)
    return {
        "name": port.name,
        "shape": list(port.type.shape),
        "type": kind and importlib.import_module("numpy").dtype(kind).name,
        "scales": [float(scale) for scale in quantization.scales] if quantization else [],
        "axis": getattr(quantization, "axis", None) or 0,
    }


def describe_ports(function: Any) -> Json:
    return {
        "inputs": [describe_port(port) for port in function.flatten_inputs],
        "outputs": [describe_port(port) for port in function.flatten_outputs],
    }


def find_on_cpu(hbdk: Any, module: Any) -> list[str]:
    """Calls into hbtl run on the CPU. Those that convert at the two ends are expected."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        returned = hbdk.statistics(module)
    print(printed.getvalue())
    calls = re.findall(r"hbtl(?:[._:]+\w+)*", f"{printed.getvalue()}\n{returned}")
    return sorted({call for call in calls if not re.search("(?i)[qd]cast|quantize", call)})


def copy_first(folder: str, pattern: str, name: str) -> None:
    for path in sorted(Path(folder).rglob(pattern))[:1]:
        shutil.copy(path, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--yuv-model", action="store_true", help="the model was trained on YUV")
    yuv_model = parser.parse_args().yuv_model
    request = json.loads(Path("request.json").read_text("utf-8"))
    hbdk = importlib.import_module("hbdk4.compiler")

    module = hbdk.load("qat.bc")
    insert_nodes(module[0], read_sources(module[0], request), yuv_model)
    for folder in ("advice", "perf"):
        Path(folder).mkdir(exist_ok=True)
    switches = {} if request["vpu"] else {"enable_vpu": False}
    quantized = hbdk.convert(module, request["march"], advice=True, advice_path="advice/", **switches)
    make_raw(quantized[0], request)
    hbdk.save(quantized, "quantized.bc")
    ports = describe_ports(quantized[0]) | {"on_cpu": find_on_cpu(hbdk, quantized)}
    Path("ports.json").write_text(json.dumps(ports, indent=2))

    settings = {"opt": request["level"], "jobs": request["jobs"], "debug": request["debug"]}
    hbdk.compile(
        quantized, "model.hbm", request["march"], **settings, input_no_padding=True, output_no_padding=True
    )
    hbdk.hbm_perf("model.hbm", output_dir="perf")
    copy_first("advice", "*.json", "advice.json")
    copy_first("perf", "*.json", "perf.json")
    copy_first("perf", "*.html", "perf.html")


if __name__ == "__main__":
    main()
