"""NumPy arrays as the library's tensors and back, without copies."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _abi
from ._dlpack import DeviceArray, borrow_device_array
from ._errors import InputError
from ._native import Handle, library, text

Array = NDArray[Any]


@dataclass(frozen=True)
class Port:
    """An input or output of an engine.

    `shape` has -1 where a size can change from call to call, and is None if even the rank can.
    `dtype` is void for an output whose type the model leaves out and only a run can tell.
    An input also has the range of shapes that it accepts, and the one that it was tuned for.
    With `raw_io`, `quantization` is a scale and a zero point: q stands for (q - zero point) * scale.
    An input's `pixel_format` is that of its frames: the one that it was built with, or else "rgb".
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None
    min_shape: tuple[int, ...] | None = None
    opt_shape: tuple[int, ...] | None = None
    max_shape: tuple[int, ...] | None = None
    quantization: tuple[float, int] | None = None
    pixel_format: str | None = field(default=None, compare=False)


def _dims(shape: _abi.Shape) -> tuple[int, ...] | None:
    return tuple(shape.dims[: shape.rank]) if shape.rank >= 0 else None


@cache
def _dtype(type_code: int) -> np.dtype[Any]:
    name: bytes = library.ingot_type_name(type_code)
    return np.dtype("void" if name == b"unknown" else name.decode())


TYPE_CODES = {_dtype(code): code for code in range(_abi.TYPE_COUNT) if _dtype(code).kind != "V"}


def read_port(port: _abi.Port, *, is_input: bool) -> Port:
    least, usual, most = (
        _dims(s) if is_input else None for s in (port.min_shape, port.opt_shape, port.max_shape)
    )
    scale, zero_point = port.quantization.scale, port.quantization.zero_point
    quantization = (scale, zero_point) if scale else None
    pixels = _abi.PIXEL_FORMATS[port.pixel_format] if is_input else None
    return Port(
        text(port.name), _dtype(port.type), _dims(port.shape), least, usual, most, quantization, pixels
    )


def input_tensor(value: object, port: Port, device: str, copy: bool) -> Array | DeviceArray:
    """The library checks the type of an array on a device, since that cannot be converted."""
    if isinstance(value, np.ndarray):
        return input_array(value, port, copy)
    on_device = borrow_device_array(value, f"input '{port.name}'", device, copy)
    return on_device or input_array(cast("ArrayLike", value), port, copy)


def input_array(value: ArrayLike, port: Port, copy: bool = False) -> Array:
    """`value` itself if the library can read it in place and `copy` is off, or else a copy that it can."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"input '{port.name}' is not an array: {error}") from None
    if array.dtype != port.dtype:
        narrows = array.dtype.kind == port.dtype.kind == "f" and array.dtype.itemsize == 8
        if not narrows and array.dtype.newbyteorder() != port.dtype:
            hint = "; for a picture, use predict()" if array.dtype == np.uint8 else ""
            raise InputError(
                f"input '{port.name}' takes {port.dtype}, but was given {array.dtype}; "
                f"convert it with .astype('{port.dtype}'){hint}"
            )
        array, copy = array.astype(port.dtype, order="C"), False
    if array.ndim > _abi.MAX_RANK:
        raise InputError(f"input '{port.name}' has {array.ndim} axes, but the limit is {_abi.MAX_RANK}")
    in_place = array.flags.c_contiguous and array.flags.aligned and not copy
    return array if in_place else array.copy(order="C")


def output_buffer(array: object, name: str, device: str) -> Array | DeviceArray:
    """Raises unless the library can write an output straight into `array`."""
    if on_device := borrow_device_array(array, f"the buffer for output '{name}'", device):
        return on_device
    if not (isinstance(array, np.ndarray) and array.flags.carray and array.ndim <= _abi.MAX_RANK):
        raise InputError(
            f"the buffer for output '{name}' must be a writable, contiguous, aligned NumPy array"
        )
    return array


def describe(array: Array | DeviceArray) -> _abi.Tensor:
    """A tensor that points into `array`, which the caller keeps alive."""
    address = array.address if isinstance(array, DeviceArray) else array.ctypes.data
    return _abi.Tensor(TYPE_CODES.get(array.dtype, 0), _abi.Shape(len(array.shape), array.shape), address)


class _Memory:
    """The base of an array over a result's memory. It keeps the result alive."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: Handle) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (address, False),
        }


def view(address: int | None, shape: tuple[int, ...], dtype: np.dtype[Any], owner: Handle) -> Array:
    return np.asarray(_Memory(address, shape, dtype, owner)) if address else np.empty(shape, dtype)


def output_array(tensor: _abi.Tensor, owner: Handle) -> Array:
    return view(tensor.data, _dims(tensor.shape) or (), _dtype(tensor.type), owner)
