"""Reads the cases of tests/passes/rewrites.txt, which describes its notation."""

import re

import numpy as np
import onnx
from onnx import helper

from tests.support import ROOT, random_array

OPSET = 24
_, *_PARTS = re.split(r"^case (\w+)$", (ROOT / "tests/passes/rewrites.txt").read_text(), flags=re.MULTILINE)
CASES = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))


def numbers(word, kind):
    return [kind(number) for number in word.strip("+#[]{}()").split(",")]


def parse_constant(word, random):
    if word[0] in "[+":
        return random.uniform(*((0.5, 1.5) if word[0] == "+" else (-1, 1)), numbers(word, int)).astype(
            np.float32
        )
    array = (
        np.array(numbers(word, int), np.int64)
        if word[0] in "{#"
        else np.array(numbers(word, float), np.float32)
    )
    return array if word[0] in "{(" else array.reshape(())


def parse_attribute(op, name, text):
    kind = onnx.defs.get_schema(op, OPSET).attributes[name].type.name
    return {"STRING": str, "FLOAT": float, "INT": int, "INTS": lambda word: numbers(word, int)}[kind](text)


def parse_case(text):
    """The arguments of make_model."""
    random = np.random.default_rng(0)
    nodes, inputs, weights = [], {}, {}

    def operand(word):
        if word == "_" or word[0].isalpha():
            return word.strip("_")
        weights[name := f"constant{len(weights)}"] = parse_constant(word, random)
        return name

    for line in re.split("[;\n]", text):
        if line.startswith("#") or not re.search("[:=]", line):
            continue
        results, sign, op, *words = line.split()
        if sign == ":":
            inputs[results] = random_array(*numbers(op, int), seed=len(inputs))
        elif op[0] == "[":
            weights[results] = parse_constant(op, random)
        else:
            pairs = (word.split("=") for word in words if "=" in word)
            attributes = {name: parse_attribute(op, name, value) for name, value in pairs}
            operands = [operand(word) for word in words if "=" not in word]
            nodes.append(helper.make_node(op, operands, results.split(","), **attributes))
    read = {name for node in nodes for name in node.input}
    outputs = [name for node in nodes for name in node.output if name not in read or name.startswith("out")]
    return nodes, inputs, outputs, weights
