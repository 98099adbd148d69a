"""Looks into Hailo's archives (HAR) between its commands. Runs in the bundle, in Hailo's environment.

match       checks parsed.har against request.json, and puts its layers' names into the data and the script
check       checks that optimized.har still leads from every input to every output, and reads their scales
simulate N  runs the first N samples through Hailo's emulator
"""

from __future__ import annotations

import importlib
import json
import re
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any, Dict  # noqa: UP035 (Hailo supports Python 3.8)

import numpy as np

from named_arrays import save_arrays

Json = Dict[str, Any]  # noqa: UP006


def read_member(archive: tarfile.TarFile, name: str) -> Json:
    member = archive.extractfile(name)
    if member is None:
        raise tarfile.TarError(f"{name} is not a file")
    content: Json = json.load(member)
    return content


def read_network(path: str) -> Json:
    """The main graph. Later stages keep earlier ones beside it, and the metadata says which is which."""
    try:
        with tarfile.open(path) as archive:
            names = archive.getnames()
            metadata = [read_member(archive, name) for name in names if name.endswith(".metadata.json")]
            graphs = sorted((name for name in names if name.endswith(".hn")), key=len)
            return read_member(archive, metadata[0].get("hn", graphs[0]) if metadata else graphs[0])
    except (OSError, tarfile.TarError, LookupError, ValueError) as error:
        sys.exit(f"{path} is not an archive with a network in it: {error}")


def layers_of_type(layers: Json, kind: str) -> list[str]:
    """In the order of their numbers, where 2 comes before 10."""
    return sorted(
        (name for name in layers if layers[name]["type"] == kind), key=lambda name: (len(name), name)
    )


def check_shape(layers: Json, layer: str, port: Json) -> None:
    shapes = layers[layer].get("output_shapes")
    if shapes and len(port["shape"]) == 4:
        found, wanted = ([size for size in shape[1:] if size != 1] for shape in (shapes[0], port["shape"]))
        if found != wanted:
            sys.exit(
                f"Hailo made '{port['name']}' {shapes[0][1:]} in NHWC, where it should be {port['shape'][1:]}"
            )


def match_inputs(layers: Json, ports: list[Json]) -> list[str]:
    found = layers_of_type(layers, "input_layer")
    if len(found) != len(ports):
        sys.exit(f"Hailo's parser made {len(found)} inputs of {len(ports)}")
    by_name = {name: layer for layer in found for name in layers[layer].get("original_names", [])}
    matched = [by_name[port["name"]] for port in ports if port["name"] in by_name]
    if matched and len(set(matched)) != len(ports):
        sys.exit(f"Hailo's parser started at {sorted(by_name)}, not at {[port['name'] for port in ports]}")
    for layer, port in zip(matched or found, ports):  # noqa: B905
        check_shape(layers, layer, port)
    return matched or found


def match_outputs(layers: Json, ports: list[Json]) -> list[str]:
    ends = {
        name: layer
        for layer in layers_of_type(layers, "output_layer")
        for source in layers[layer]["input"]
        for name in layers[source].get("original_names", [])
    }
    missing = [port["node"] for port in ports if port["node"] not in ends]
    if missing or len(layers_of_type(layers, "output_layer")) != len(ports):
        sys.exit(
            f"Hailo's parser truncated the model: it ended at {sorted(ends)}, not at "
            f"{[port['node'] for port in ports]}. Its log says what it rejected; cut that off with --end"
        )
    for port in ports:
        check_shape(layers, ends[port["node"]], port)
    return [ends[port["node"]] for port in ports]


def check_connected(layers: Json, inputs: list[str], ports: list[Json]) -> None:
    """An input that has been optimized away gives a HEF that ignores it, without a word."""
    reached = set(layers_of_type(layers, "output_layer"))
    pending = list(reached)
    while pending:
        sources = set(layers[pending.pop()].get("input", [])) - reached
        reached |= sources
        pending += sources
    for layer, port in zip(inputs, ports):  # noqa: B905
        if layer not in reached:
            sys.exit(f"in Hailo's network, no output depends on the input '{port['name']}' ({layer})")


def read_samples(request: Json, inputs: list[str]) -> Json:
    return {inputs[i]: np.load(port["samples"], mmap_mode="r") for i, port in enumerate(request["inputs"])}


def match(request: Json) -> None:
    layers = read_network("parsed.har")["layers"]
    inputs = match_inputs(layers, request["inputs"])
    check_connected(layers, inputs, request["inputs"])
    match_outputs(layers, request["outputs"])
    if len(inputs) > 1:
        save_arrays("calibration.npz", read_samples(request, inputs))
    script = re.sub(
        r"\binput_layer(\d+)\b",
        lambda found: inputs[int(found[1]) - 1].rpartition("/")[2],
        Path("model.alls").read_text("utf-8"),
    )
    users = Path("vendor.alls")
    Path("matched.alls").write_text(script + (users.read_text("utf-8") if users.exists() else ""), "utf-8")


def read_scale(parameters: Any, layer: str) -> Json:
    zero_point, scale = (float(number) for number in parameters[f"{layer}/qp_out:0"])
    low, high = (float(number) for number in parameters[f"{layer}/limvals_out:0"])
    if not (0 < scale < float("inf") and zero_point.is_integer()):  # a layer with several outputs has 0
        return {}
    kind = "uint8" if high - low < 256 * scale else "uint16"
    return {"type": kind, "scales": [scale], "zero_point": int(zero_point)}


def read_scales(layers: list[str]) -> list[Json]:
    """Hailo does not document these parameters, so an archive without them is no failure."""
    try:
        with tarfile.open("optimized.har") as archive:
            names = [name for name in archive.getnames() if name.endswith(".q.npz")]
            member: Any = archive.extractfile(names[0])
            parameters = np.load(member)
            return [read_scale(parameters, layer) for layer in layers]
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        print(f"no scales in the archive: {error!r}")
        return [{}] * len(layers)


def fits_scale(port: Json, y: Any) -> bool:
    quantized = np.asarray(y, np.float64) / port["scales"][0] + port["zero_point"]
    in_range = quantized.min() > -0.5 and quantized.max() < np.iinfo(port["type"]).max + 0.5
    return bool(in_range and np.abs(quantized - np.rint(quantized)).max() < 0.05)


def list_ports(ports: list[Json], layers: list[str]) -> list[Json]:
    return [{"name": ports[i]["name"], "device_name": layer} for i, layer in enumerate(layers)]


def check(request: Json) -> None:
    parsed, optimized = (read_network(path)["layers"] for path in ("parsed.har", "optimized.har"))
    inputs, outputs = match_inputs(parsed, request["inputs"]), match_outputs(parsed, request["outputs"])
    check_connected(optimized, inputs, request["inputs"])
    if request["changes_outputs"]:
        outputs = []
    elif sorted(outputs) != sorted(layers_of_type(optimized, "output_layer")):
        sys.exit(f"Hailo's optimizer changed the outputs to {layers_of_type(optimized, 'output_layer')}")
    ends = [optimized[layer]["input"][0] for layer in outputs]
    listed = {
        "inputs": list_ports(request["inputs"], inputs),
        "outputs": list_ports(request["outputs"], ends),
    }
    for i, scale in enumerate(read_scales(ends)):
        listed["outputs"][i].update(scale)
    Path("layers.json").write_text(json.dumps(listed))


def simulate(request: Json, count: int) -> None:
    try:
        sdk = importlib.import_module("hailo_sdk_client")
    except ImportError as error:
        print(f"no emulator: {error}")
        return
    listed, network = json.loads(Path("layers.json").read_text()), read_network("optimized.har")
    inputs, ends = ([port["device_name"] for port in listed[side]] for side in ("inputs", "outputs"))
    feed = {name: np.asarray(x[:count], np.float32) for name, x in read_samples(request, inputs).items()}
    runner = sdk.ClientRunner(har="optimized.har")
    with runner.infer_context(sdk.InferenceContext.SDK_QUANTIZED) as context:
        results = runner.infer(context, feed if len(feed) > 1 else feed[inputs[0]])
    layers = network["layers"]
    order = [
        layers[name]["input"][0] if layers[name]["type"] == "output_layer" else name
        for name in network["net_params"]["output_layers_order"]
    ]
    by_layer = dict(zip(order, results if isinstance(results, (list, tuple)) else [results]))  # noqa: B905
    for port in listed["outputs"]:
        if "scales" in port and not fits_scale(port, by_layer[port["device_name"]]):
            print(f"the emulator does not bear out the archive's scale for {port['device_name']}")
            del port["type"], port["scales"], port["zero_point"]
    Path("layers.json").write_text(json.dumps(listed))
    Path("simulated").mkdir(exist_ok=True)
    for sample in range(count):
        outputs: Json = {}
        for i, port in enumerate(request["outputs"]):
            y = np.asarray(by_layer[ends[i]][sample]).reshape(port["shape"])
            outputs[port["name"]] = y.transpose(0, 3, 1, 2) if port["from_nchw"] else y
        save_arrays(f"simulated/{sample}.npz", outputs)


def main(stage: str, *arguments: str) -> None:
    request = json.loads(Path("request.json").read_text("utf-8"))
    if stage == "simulate":
        simulate(request, int(arguments[0]))
        return
    try:
        {"match": match, "check": check}[stage](request)
    except (LookupError, TypeError, AttributeError) as error:
        sys.exit(f"the network in Hailo's archive is not laid out as expected: {error!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
