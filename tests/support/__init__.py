"""Small ONNX models, ONNX Runtime as the oracle, and the comparison with it."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.oracle.matching import FLOAT_TOLERANCE, float_mismatches
from tests.oracle.reference import onnx_runtime

__all__ = ["ROOT", "assert_matches", "make_model", "onnx_runtime", "random_array", "save_model"]

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = ["build", "run", "verify", "eval", "bench", "inspect", "export", "measure", "doctor"]


def flags_of(help_text):
    """The long options that `ingot COMMAND --help` lists."""
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_text, re.MULTILINE))


def random_array(*shape, seed=0, dtype=np.float32):
    """Normally distributed floats, the same for the same seed."""
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def _value_info(name, like):
    if isinstance(like, np.ndarray | np.generic):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(like.dtype), like.shape)
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, like)


def make_model(nodes, inputs, outputs, weights=None, *, opset=17, metadata=None):
    """A model from `onnx.helper.make_node` nodes.

    `inputs` maps each name to an example array, or to the shape of a float32 input, with text for a free
    size. `outputs` are names, whose types and shapes are inferred. `weights` maps names to arrays.
    """
    graph = helper.make_graph(
        nodes,
        "test",
        [_value_info(name, like) for name, like in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    model.ir_version = max(model.ir_version, 4)  # before that, weights had to be inputs too
    helper.set_model_props(model, metadata or {})
    return onnx.shape_inference.infer_shapes(model)


def save_model(path, *arguments, **options):
    """Writes `make_model(...)` to `path`, and returns the path."""
    onnx.save(make_model(*arguments, **options), path)
    return path


def assert_matches(actual, expected, tolerance=FLOAT_TOLERANCE):
    """Compares outputs by name, or lists of them (one for each test input), as the oracle defines."""
    if isinstance(expected, Mapping):
        actual, expected = [actual], [expected]
    problems = float_mismatches(actual, expected, tolerance)
    assert not problems, "; ".join(problems)
