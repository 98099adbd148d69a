"""Which of ONNX's own node tests are in Ingot's scope."""

import warnings

from onnx import TensorProto
from onnx.backend.test.loader import load_model_tests

OPERATOR_NAMES = """
Abs Acos Add AffineGrid And ArgMax ArgMin Asin Atan Attention AveragePool BatchNormalization Cast CastLike
Ceil Celu Clip Col2Im Compress Concat Constant ConstantOfShape Conv ConvInteger ConvTranspose Cos CumSum
DeformConv DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand
EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater
GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish Hardmax Identity If InstanceNormalization
IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax LpNormalization MatMul
MatMulInteger Max MaxPool MaxUnpool Mean Min Mish Mod Mul Neg NonMaxSuppression NonZero Not OneHot Or PRelu
Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization Range Reciprocal ReduceL1 ReduceL2
ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize
RoiAlign RotaryEmbedding Round Scatter ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Size Slice
Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh Tile TopK Transpose Trilu
Unsqueeze Upsample Where Xor
"""
OPERATORS = set(OPERATOR_NAMES.split())

INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
TYPES = {TensorProto.DataType.Value(name) for name in ("BOOL", "FLOAT16", "FLOAT", "DOUBLE", *INTEGERS)}


def is_in_scope(case):
    graph = case.model.graph
    return (
        "training" not in case.name
        and all(node.op_type in OPERATORS for node in graph.node)
        and all(value.type.tensor_type.elem_type in TYPES for value in (*graph.input, *graph.output))
    )


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # some cases divide by zero to make their data
    # An expanded case spells an operator out, yet expects the operator's own rounding.
    _ALL = [case for case in load_model_tests(kind="node") if "_expanded" not in case.name]
CASES = [case.name for case in _ALL if is_in_scope(case)]
OTHER_CASES = [case.name for case in _ALL if not is_in_scope(case)]
