"""Compiles an ONNX model for Qualcomm's HTP with onnxruntime-qnn, and runs the result in its simulator."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import onnxruntime_qnn as qnn

from named_arrays import save_arrays

CONTEXT = Path("context.onnx")


def open_session(model: Path, settings: dict[str, Any], entries: dict[str, str]) -> Any:
    options = ort.SessionOptions()
    # With a fallback, nodes stay on the CPU without a word, or no file is written at all.
    for key, value in {"session.disable_cpu_ep_fallback": "1", **entries}.items():
        options.add_session_config_entry(key, value)
    provider = {"backend_path": qnn.get_qnn_htp_path(), **settings["provider_options"]}
    as_text = {key: str(int(value) if isinstance(value, bool) else value) for key, value in provider.items()}
    options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == qnn.EP_NAME], as_text)
    try:
        return ort.InferenceSession(str(model), options, enable_fallback=False)
    except Exception as error:  # a traceback would push the list of refused nodes out of sight
        raise SystemExit(str(error)) from error


def compile_model(settings: dict[str, Any]) -> None:
    for stale in (CONTEXT, *Path().glob("context_qnn*.bin")):
        stale.unlink(missing_ok=True)
    entries = {
        "session.disable_double_qdq_remover": "1",  # two pairs in a row are a conversion that the HTP needs
        "ep.context_enable": "1",
        "ep.context_file_path": str(CONTEXT),
        "ep.context_embed_mode": str(int(settings["embed"])),
    }
    session = open_session(Path(settings["model"]), settings, entries)
    graph_count = CONTEXT.read_bytes().count(b"\x22\x09EPContext")  # a node's op_type, as protobuf has it
    if graph_count != 1:
        raise SystemExit(f"the model became {graph_count} graphs, where it should be one")
    found = {
        "qnn_version": getattr(qnn.build_and_package_info, "qnn_version", None),
        "inputs": [{"name": port.name, "shape": port.shape} for port in session.get_inputs()],
        "outputs": [{"name": port.name, "shape": port.shape} for port in session.get_outputs()],
    }
    Path("compiled.json").write_text(json.dumps(found))


def to_port(array: Any, port: Any, scales: dict[str, Any]) -> Any:
    if port.name not in scales:
        return array
    scale, zero_point = scales[port.name]
    limits = np.iinfo(port.type.removeprefix("tensor(").removesuffix(")"))
    return np.clip(np.rint(array / scale) + zero_point, limits.min, limits.max).astype(limits.dtype)


def from_port(array: Any, port: Any, scales: dict[str, Any]) -> Any:
    if port.name not in scales:
        return array
    scale, zero_point = scales[port.name]
    return (array.astype(np.float32) - zero_point) * np.float32(scale)


def simulate(settings: dict[str, Any], samples: Path, results: Path) -> None:
    """Loads the compiled context, so that the very file is checked."""
    session, scales = open_session(CONTEXT, settings, {}), settings["scales"]
    results.mkdir(exist_ok=True)
    for path in sorted(samples.glob("*.npz")):
        with np.load(path) as sample:
            feeds = {port.name: to_port(sample[port.name], port, scales) for port in session.get_inputs()}
        outputs = zip(session.get_outputs(), session.run(None, feeds), strict=True)
        save_arrays(results / path.name, {port.name: from_port(a, port, scales) for port, a in outputs})
        print("simulated", path, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["compile", "simulate"])
    parser.add_argument("settings", type=Path)
    parser.add_argument("--option", action="append", default=[], help="a provider option, as KEY=VALUE")
    parser.add_argument("--samples", type=Path, default=Path("samples"), help=".npz files keyed by input")
    parser.add_argument("--results", type=Path, default=Path("simulated"))
    arguments = parser.parse_args()
    settings = json.loads(arguments.settings.read_text())
    settings["provider_options"].update(option.partition("=")[::2] for option in arguments.option)
    ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    if arguments.step == "compile":
        compile_model(settings)
    else:
        simulate(settings, arguments.samples, arguments.results)


if __name__ == "__main__":
    main()
