"""Random graphs of the layers that vision models are made of, the same for the same seed."""

import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support import make_model

OPSET = 21
MAX_ELEMENTS = 40_000
CHANNELS = [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 33, 48, 70]


def divisors(number):
    return [d for d in range(1, number + 1) if number % d == 0]


class RandomGraph(random.Random):
    """Grows a graph layer by layer. A layer maps a name to a name, or to None if it does not fit."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.inputs, self.weights, self.shapes = [], {}, {}, {}
        self.values = []  # those that later layers may read

    def model(self, layer_count):
        image = [self.choice([1, 1, 2, 3]), self.choice(CHANNELS), self.randint(1, 14), self.randint(1, 18)]
        self.values.append(self.input(image))
        while len(self.values) <= layer_count:
            x = self.values[-1] if self.random() < 0.75 else self.choice(self.values)
            layer = self.choices(list(LAYERS), list(LAYERS.values()))[0]
            if math.prod(self.shapes[x]) > MAX_ELEMENTS:
                layer = RandomGraph.reduce
            if y := layer(self, x):
                self.values.append(y)
        read = {name for node in self.nodes for name in node.input}
        results = [name for node in self.nodes for name in node.output]
        outputs = [name for name in results if name not in read or self.random() < 0.04]
        return make_model(self.nodes, self.inputs, outputs, self.weights, opset=OPSET)

    # ---- Values ----

    def input(self, shape):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = self.numbers.standard_normal(shape).astype(np.float32)
        self.shapes[name] = list(shape)
        return name

    def constant(self, array, dtype=np.float32):
        name = f"constant{len(self.weights)}"
        self.weights[name] = np.asarray(array, dtype)
        self.shapes[name] = list(np.shape(array))
        return name

    def ints(self, numbers):
        return self.constant(numbers, np.int64)

    def normal(self, *shape, fan_in=1):
        return self.constant(self.numbers.standard_normal(shape) / math.sqrt(fan_in))

    def positive(self, *shape):
        return self.constant(self.numbers.uniform(0.5, 1.5, shape))

    def node(self, op, *inputs, results=1, **attributes):
        names = [f"v{len(self.nodes)}_{i}" for i in range(results)]
        node = helper.make_node(op, inputs, names, **attributes)
        data = {name: numpy_helper.from_array(self.weights[name]) for name in inputs if name in self.weights}
        kinds = {
            name: data[name].data_type if name in data else onnx.TensorProto.FLOAT for name in inputs if name
        }
        types = {name: helper.make_tensor_type_proto(kind, self.shapes[name]) for name, kind in kinds.items()}
        inferred = onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(op, OPSET), node, types, data)
        for name in names:
            self.shapes[name] = [dim.dim_value for dim in inferred[name].tensor_type.shape.dim]
        self.nodes.append(node)
        return names[0] if results == 1 else names

    def axis(self, x):
        rank = len(self.shapes[x])
        return 1 if rank > 1 and self.random() < 0.5 else self.randrange(rank)

    def partner(self, shape):
        """A value of this shape: an earlier one if possible."""
        known = [name for name in self.values if self.shapes[name] == shape]
        return self.choice(known) if known and self.random() < 0.9 else self.input(shape)

    # ---- Layers ----

    def window(self, sizes, kernels):
        kernel = (
            self.choices(kernels, k=len(sizes))
            if self.random() < 0.3
            else [self.choice(kernels)] * len(sizes)
        )
        dilations = [self.choice([1, 1, 1, 1, 2])] * len(sizes)
        strides = (
            self.choices([1, 2, 3], k=len(sizes))
            if self.random() < 0.2
            else [self.choice([1, 1, 2])] * len(sizes)
        )
        extents = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
        pads = (
            [e // 2 for e in extents] * 2 if self.random() < 0.7 else [self.randrange(k) for k in kernel * 2]
        )
        if any(size + pads[i] + pads[i + len(sizes)] < extents[i] for i, size in enumerate(sizes)):
            return None
        return {"kernel_shape": kernel, "dilations": dilations, "strides": strides, "pads": pads}

    def convolution(self, x):
        shape = self.shapes[x]
        if len(shape) not in (3, 4) or not (window := self.window(shape[2:], [1, 1, 1, 2, 3, 3, 3, 5, 7])):
            return None
        group = self.choice([1, 1, 1, shape[1], self.choice(divisors(shape[1]))])
        outputs = self.choice([shape[1], self.choice(CHANNELS) if group == 1 else group * self.randint(1, 3)])
        kernel = window["kernel_shape"]
        weights = self.normal(
            outputs, shape[1] // group, *kernel, fan_in=shape[1] // group * math.prod(kernel)
        )
        bias = [self.normal(outputs)] if self.random() < 0.7 else []
        return self.epilogue(self.node("Conv", x, weights, *bias, group=group, **window))

    def transposed_convolution(self, x):
        shape = self.shapes[x]
        if len(shape) not in (3, 4) or not (window := self.window(shape[2:], [1, 2, 2, 3, 4])):
            return None
        window["pads"] = [self.randint(0, (k - 1) // 2) for k in window["kernel_shape"] * 2]
        window["output_padding"] = [self.randrange(stride) for stride in window["strides"]]
        group, outputs = self.choice([1, 1, self.choice(divisors(shape[1]))]), self.choice(CHANNELS[:8])
        weights = self.normal(shape[1], outputs, *window["kernel_shape"], fan_in=4 * shape[1] // group)
        return self.epilogue(
            self.node("ConvTranspose", x, weights, self.normal(outputs * group), group=group, **window)
        )

    def epilogue(self, x):
        steps = [self.batch_norm, self.scale_or_shift, self.activation, self.activation, self.residual]
        for step in self.sample(steps, self.randint(0, 3)):
            x = step(x) or x
        return x

    def pool(self, x):
        shape = self.shapes[x]
        if len(shape) == 4 and self.random() < 0.2:
            return self.node(self.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
        if (
            len(shape) != 4
            or not (window := self.window(shape[2:], [1, 2, 3, 3, 5]))
            or 2 in window["dilations"]
        ):
            return None
        if self.random() < 0.5:
            return self.node("MaxPool", x, **window)
        return self.node("AveragePool", x, count_include_pad=self.randint(0, 1), **window)

    def activation(self, x):
        match self.randrange(7):
            case 0:
                return self.node("Mul", x, self.node("Sigmoid", x))
            case 1:
                return self.node("Clip", x, self.constant(-0.5), self.constant(1.5))
            case 2:
                return self.node("Gelu", x, approximate=self.choice(["none", "tanh"]))
            case 3:
                return self.node("PRelu", x, self.normal(*self.broadcast_shape(x)))
            case 4:
                return self.node("Relu", x)
        return self.node(
            self.choice(
                ["LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Mish", "Abs", "Neg", "Sin"]
            ),
            x,
        )

    def broadcast_shape(self, x):
        shape, axis = self.shapes[x], self.axis(x)
        if self.random() < 0.6:
            return [shape[axis]] + [1] * (len(shape) - 1 - axis)
        return [self.choice([size, 1]) for size in shape][self.randint(0, len(shape)) :]

    def scale_or_shift(self, x):
        op, operands = self.choice(["Add", "Sub", "Mul", "Div"]), [x, self.positive(*self.broadcast_shape(x))]
        return self.node(op, *(operands if op == "Div" else self.sample(operands, 2)))

    def residual(self, x):
        return self.node("Add", *self.sample([x, self.partner(self.shapes[x])], 2))

    def broadcasting(self, x):
        if self.random() < 0.5:
            other = self.node("Tanh", self.node("ReduceMean", x, self.ints([self.axis(x)])))
        else:
            other = self.partner(self.choice([self.shapes[x], self.broadcast_shape(x) or [1]]))
        return self.node(self.choice(["Add", "Sub", "Mul", "Min", "Max"]), *self.sample([x, other], 2))

    def batch_norm(self, x):
        if len(self.shapes[x]) < 2:
            return None
        n = self.shapes[x][1]
        return self.node(
            "BatchNormalization", x, self.positive(n), self.normal(n), self.normal(n), self.positive(n)
        )

    def norm(self, x):
        shape, kind = self.shapes[x], self.randrange(4)
        if kind == 0:
            axis = self.choice([-1, -1, self.axis(x)])
            return self.node(
                "LayerNormalization",
                x,
                self.positive(*shape[axis:]),
                self.normal(*shape[axis:]),
                axis=axis,
                epsilon=0.1,
            )
        if kind == 1 and len(shape) > 2:
            return self.node(
                "InstanceNormalization", x, self.positive(shape[1]), self.normal(shape[1]), epsilon=0.1
            )
        if kind == 2:
            return self.node("Softmax", x, axis=self.axis(x))
        axes = self.ints([self.axis(x)])
        centred = self.node("Sub", x, self.node("ReduceMean", x, axes))
        variance = self.node("ReduceMean", self.node("Pow", centred, self.constant(2)), axes)
        return self.scale_or_shift(
            self.node("Div", centred, self.node("Sqrt", self.node("Add", variance, self.constant(0.1))))
        )

    def reduce(self, x):
        rank = len(self.shapes[x])
        axes = self.sample(range(rank), self.randint(1, min(rank, 2)))
        keep = 1 if len(axes) == rank else self.choice([1, 1, 0])
        op = self.choice(["ReduceMean", "ReduceMax", "ReduceSum"])
        y = self.node(op, x, self.ints(axes), keepdims=keep)
        return self.node("Mul", y, self.constant(0.1)) if op == "ReduceSum" else y

    def product(self, x):
        shape, columns = self.shapes[x], self.choice(CHANNELS)
        if len(shape) == 2 and self.random() < 0.5:
            flip = self.randint(0, 1)
            weights = self.normal(columns, shape[1 - flip], fan_in=shape[1 - flip])
            return self.epilogue(
                self.node("Gemm", x, weights, self.normal(columns), transA=flip, transB=1, alpha=0.7)
            )
        if self.random() < 0.3:
            other = self.partner([*(self.choice([size, size, 1]) for size in shape[:-2]), shape[-1], columns])
            return self.node("Mul", self.node("MatMul", x, other), self.constant(shape[-1] ** -0.5))
        y = self.node("MatMul", x, self.normal(shape[-1], columns, fan_in=shape[-1]))
        return self.epilogue(self.node("Add", y, self.normal(columns)))

    def attention(self, x):
        shape = self.shapes[x]
        if len(shape) < 2 or shape[-2] > 100:
            return None
        swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        scores = self.node("MatMul", x, self.node("Transpose", self.partner(shape), perm=swap))
        scores = self.node("Mul", scores, self.constant(0.3 / shape[-1]))
        if self.random() < 0.5:
            scores = self.node("Add", scores, self.normal(*self.broadcast_shape(scores)))
        return self.node("MatMul", self.node("Softmax", scores), self.partner(shape))

    def transpose(self, x):
        rank = len(self.shapes[x])
        usual = rank == 4 and self.random() < 0.6
        return self.node(
            "Transpose",
            x,
            perm=self.choice([[0, 2, 3, 1], [0, 3, 1, 2]]) if usual else self.sample(range(rank), rank),
        )

    def reshape(self, x):
        shape, axis = list(self.shapes[x]), self.axis(x)
        for _ in range(self.randint(1, 2)):
            axis = min(axis, len(shape) - 1)
            if axis + 1 < len(shape) and len(shape) > self.choice([2, 3, 4]):
                shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
            elif len(shape) < 5:
                factor = self.choice(divisors(shape[axis]))
                shape[axis : axis + 1] = [factor, shape[axis] // factor]
        return self.node("Reshape", x, self.ints(shape))

    def shuffle(self, x):
        shape = self.shapes[x]
        if len(shape) != 4:
            return None
        if shape[1] % 4 == 0 and self.random() < 0.5:
            return self.node("DepthToSpace", x, blocksize=2, mode=self.choice(["DCR", "CRD"]))
        if shape[2] % 2 == shape[3] % 2 == 0 and self.random() < 0.5:
            return self.node("SpaceToDepth", x, blocksize=2)
        groups = self.node(
            "Reshape", x, self.ints([shape[0], self.choice(divisors(shape[1])), -1, *shape[2:]])
        )
        return self.node("Reshape", self.node("Transpose", groups, perm=[0, 2, 1, 3, 4]), self.ints(shape))

    def slice(self, x):
        axis = self.axis(x)
        size = self.shapes[x][axis]
        if self.random() < 0.3:
            return self.node(
                "Gather", x, self.ints(self.choices(range(-size, size), k=self.randint(1, 4))), axis=axis
            )
        start, step = self.randrange(size), self.choice([1, 1, 1, 2, -1])
        end = self.randint(start + 1, size) if step > 0 else -size - 1
        return self.node("Slice", x, *(self.ints([number]) for number in (start, end, axis, step)))

    def expand(self, x):
        shape = self.shapes[x]
        return self.node(
            "Expand", x, self.ints([self.randint(1, 3) if size == 1 else size for size in shape])
        )

    def concat(self, x):
        axis = self.axis(x)

        def other_sizes(name):
            return [size for i, size in enumerate(self.shapes[name]) if i != axis], len(self.shapes[name])

        known = [name for name in self.values if other_sizes(name) == other_sizes(x)]
        parts = [x, *self.choices(known, k=self.randint(1, 3))]
        return self.node("Concat", *self.sample(parts, len(parts)), axis=axis)

    def split_and_join(self, x):
        axis = self.axis(x)
        size = self.shapes[x][axis]
        if size < 2:
            return None
        cut = self.choice([size // 2, self.randint(1, size - 1)])
        parts = self.node("Split", x, self.ints([cut, size - cut]), results=2, axis=axis)
        shape = self.shapes[parts[1]]
        if len(shape) == 4:
            weights = self.normal(shape[1], shape[1], 3, 3, fan_in=9 * shape[1])
            branch = self.node(
                "Add", self.activation(self.node("Conv", parts[1], weights, pads=[1] * 4)), parts[1]
            )
        else:
            branch = self.activation(parts[1])
        return self.node("Concat", *self.choice([parts, parts, parts[:1], parts[::-1]]), branch, axis=axis)

    def pad(self, x):
        rank = len(self.shapes[x])
        first = self.choice([2, 2, 0])
        pads = [self.randint(0, 2) if i % rank >= first else 0 for i in range(2 * rank)]
        mirrors = all(pad < size for pad, size in zip(pads, self.shapes[x] * 2, strict=True))
        return self.node(
            "Pad",
            x,
            self.ints(pads),
            self.constant(self.choice([0, 0, 0.5])),
            mode=self.choice(["constant"] * 3 + ["edge"] + ["reflect", "wrap"] * mirrors),
        )

    def resize(self, x):
        if len(self.shapes[x]) != 4:
            return None
        scales = self.constant([1, 1, self.choice([1, 2, 2, 1.5]), self.choice([2, 2, 3])])
        if self.random() < 0.5:
            return self.node(
                "Resize", x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
            )
        return self.node("Resize", x, "", scales, mode="linear")

    def pyramid(self, x):
        if not (large := self.resize(x)):
            return None
        batch, channels, *size = self.shapes[large]
        parts = [large] + [
            self.partner([batch, self.choice(CHANNELS), *size]) for _ in range(self.randrange(3))
        ]
        joined = self.node("Concat", *self.sample(parts, len(parts)), axis=1)
        inputs, outputs = self.shapes[joined][1], self.choice([channels, self.choice(CHANNELS)])
        return self.epilogue(
            self.node("Conv", joined, self.normal(outputs, inputs, 1, 1, fan_in=inputs), self.normal(outputs))
        )

    def tile(self, x):
        return self.node("Tile", x, self.ints([self.choice([1, 1, 1, 2, 3]) for _ in self.shapes[x]]))

    def grid_sample(self, x):
        shape = self.shapes[x]
        if len(shape) != 4:
            return None
        grid = self.node("Tanh", self.input([shape[0], self.randint(1, 6), self.randint(1, 9), 2]))
        return self.node(
            "GridSample",
            x,
            grid,
            align_corners=self.randint(0, 1),
            padding_mode=self.choice(["zeros", "border"]),
        )


# How often each layer is tried.
LAYERS = {
    RandomGraph.convolution: 12,
    RandomGraph.transposed_convolution: 2,
    RandomGraph.pool: 3,
    RandomGraph.activation: 2,
    RandomGraph.scale_or_shift: 1,
    RandomGraph.residual: 2,
    RandomGraph.broadcasting: 3,
    RandomGraph.batch_norm: 1,
    RandomGraph.norm: 3,
    RandomGraph.reduce: 1,
    RandomGraph.product: 3,
    RandomGraph.attention: 1,
    RandomGraph.transpose: 3,
    RandomGraph.reshape: 3,
    RandomGraph.shuffle: 2,
    RandomGraph.slice: 3,
    RandomGraph.expand: 1,
    RandomGraph.concat: 4,
    RandomGraph.split_and_join: 3,
    RandomGraph.pad: 2,
    RandomGraph.resize: 1,
    RandomGraph.pyramid: 1,
    RandomGraph.tile: 1,
    RandomGraph.grid_sample: 1,
}
