"""Decoding outputs that another runtime or device computed."""

import ctypes
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from . import _abi
from ._errors import InputError, redact
from ._native import Handle, check, encode_options, library
from ._requests import int32, predict_options
from ._results import Result, read_result
from ._tensors import TYPE_CODES, Port, describe, input_array


def read_sidecar(path: Path, given: dict[str, object]) -> dict[str, object]:
    if also := [key for key, value in given.items() if value is not None]:
        raise InputError(f"the sidecar describes the model, so leave out {', '.join(also)}")
    try:
        sidecar = json.loads(path.read_bytes())
        return {key: sidecar[key] for key in ("ingot_sidecar", "task", "decoding", "outputs")}
    except OSError as error:
        raise type(error)(error.errno, error.strerror, redact(str(path))) from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is no sidecar from a build with a target") from error


def read_names(names: object, class_count: object) -> object:
    """A list of strings, from a file or a map as `build` takes them."""
    if names is None or (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        return names
    listed = Handle(library.ingot_names_free)
    count = class_count if isinstance(class_count, int) else 0
    options = encode_options({"names": names})
    check(library.ingot_names_read(options, int32("class_count", count), ctypes.byref(listed.pointer)))
    return json.loads(ctypes.string_at(listed.pointer))


def decode(
    outputs: Sequence[ArrayLike],
    frame_size: tuple[int, int],
    *,
    task: str | None = None,
    imgsz: int | tuple[int, int] | None = None,
    sidecar: str | os.PathLike[str] | None = None,
    quantization: Sequence[tuple[float, int]] | None = None,
    conf: float = _abi.CONFIDENCE,
    iou: float = _abi.IOU,
    max_det: int = _abi.MAX_DETECTIONS,
    classes: Iterable[int] | None = None,
    top_k: int = _abi.TOP_K,
    multi_label: bool = False,
    class_agnostic: bool = False,
    **model: object,
) -> Result:
    """What `Engine.predict` would find in a model's outputs, for a frame of `frame_size` (height, width).

    `imgsz` is the size of the model's input, and `quantization` has a scale and a zero point for each
    output. Further keywords describe the model, such as `names` and `resize`; docs/decoding.md lists them.
    A `sidecar` from `build` with a target stands for all of those.
    """
    options = predict_options(conf, iou, max_det, classes, top_k, multi_label, class_agnostic)
    arrays = [np.asarray(output) for output in outputs]
    if any(array.dtype.newbyteorder("=") not in TYPE_CODES for array in arrays):
        raise InputError("the outputs must be a list of arrays of floats or integers")
    if quantization is not None and len(quantization) != len(arrays):
        raise InputError(f"there are {len(arrays)} outputs, but {len(quantization)} scales")
    arrays = [input_array(a, Port(str(i), np.dtype(a.dtype.name), None)) for i, a in enumerate(arrays)]
    tensors = (_abi.Tensor * len(arrays))(*map(describe, arrays))
    pairs = [_abi.Quantization(*pair) for pair in quantization] if quantization is not None else []
    scales = (_abi.Quantization * len(pairs))(*pairs) if pairs else None
    described = {"task": task, "imgsz": imgsz, **model}
    if sidecar is not None:
        described = read_sidecar(Path(sidecar), described)
    else:
        described["names"] = read_names(model.get("names"), model.get("class_count"))
    description = encode_options(described)
    height, width = (int32("frame_size", size) for size in frame_size)
    result = Handle(library.ingot_result_free)
    check(
        library.ingot_decode(
            description, tensors, scales, len(arrays), height, width, options, ctypes.byref(result.pointer)
        )
    )
    return read_result(result, (), str(described["task"]))
