"""From arrays, tensors and lists to the rows of float32 that the library reads."""

import math
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ArgumentError

#: An array, a tensor that speaks DLPack, a list or a data frame.
Values: TypeAlias = Any
Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
#: An array or a tensor of float32, on any device, that takes a result.
Out = TypeVar("Out")

_GPU_MEMORY = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged.
_DEFAULT_STREAM = 1  # As DLPack names it. A stream of lamina's own waits for that one.


def is_tensor(values: Values) -> bool:
    """Whether it is PyTorch's, which is never imported for this."""
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_on_gpu(values: Values) -> bool:
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _GPU_MEMORY


def host_array(values: Values) -> Array:
    """A NumPy array of any type, which shares the memory if that is the host's."""
    if is_tensor(values):
        values = values.detach().resolve_neg().cpu()  # DLPack would drop a pending sign.
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16.
        return np.from_dlpack(values)
    if is_on_gpu(values):
        return np.from_dlpack(values, device="cpu")
    if hasattr(values, "nnz"):
        raise TypeError("lamina takes no sparse data; make it dense")
    if isinstance(values, Mapping):
        return np.column_stack([host_array(column) for column in values.values()])
    # Naming np.ma would import it, which takes longer than a small fit.
    if isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        return np.ma.asarray(values, np.float64).filled(np.nan)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return np.asarray(values)


def as_rows(array: Array, what: str) -> Array:
    """The first axis gives the rows, and the others are flattened."""
    if array.ndim == 0:
        raise ArgumentError(f"{what} must have rows, but are {array.item()!r:.60}")
    return array if array.ndim == 2 else array.reshape(len(array), math.prod(array.shape[1:]))


def is_gap(value: object) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))


def numbers(values: Values, what: str) -> Array:
    """Rows of real numbers, in their own type. A gap becomes NaN."""
    array = as_rows(host_array(values), what)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "O":
        array = np.where(np.vectorize(is_gap, otypes=[bool])(array), np.nan, array)
    elif not np.can_cast(array.dtype, np.float32):  # As the 8- and 16-bit types of JAX can be.
        raise ArgumentError(f"{what} must be real numbers, not {array.dtype}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{what} must be numbers for this model: {error}") from None


def floats(values: Values, what: str) -> Floats:
    """Rows in host memory. Float32 with adjacent columns is not copied."""
    array = numbers(values, what)
    rows, cols = array.shape
    row_step, col_step = array.strides
    is_laid_out = (cols == 1 or col_step == 4) and (rows == 1 or row_step >= 4 * cols)
    if array.dtype == np.float32 and array.flags.aligned and is_laid_out:
        return array
    with np.errstate(over="raise", under="ignore", invalid="ignore"):
        try:
            return array.astype(np.float32, order="C")
        except FloatingPointError:
            raise ArgumentError(f"{what} go beyond the range of float32; rescale them") from None


def blurred_columns(array: Array) -> list[int]:
    """The columns of numbers that float32 would leave too few steps, such as timestamps."""
    if array.size == 0 or np.can_cast(array.dtype, np.float32):
        return []
    ranges = zip(array.min(axis=0).tolist(), array.max(axis=0).tolist(), strict=True)
    crowded = [col for col, (least, most) in enumerate(ranges) if _core.would_blur(least, most)]
    return [
        col for col in crowded if (floats(array[:, col], "values")[:, 0] != array[:, col]).any()
    ]


def _capsule(values: Values, stream: int) -> object:
    """Asks the producer to have its values ready by the time the stream gets to them."""
    if not is_tensor(values):
        return values.__dlpack__(stream=stream or _DEFAULT_STREAM)
    with sys.modules["torch"].cuda.device(values.device):
        return values.detach().__dlpack__(stream=stream or _DEFAULT_STREAM)


def check_stream(values: Values, stream: int) -> None:
    """For calls that only queue work: PyTorch reuses memory in the order of its own stream."""
    if not (is_tensor(values) and values.is_cuda):
        return
    if sys.modules["torch"].cuda.current_stream(values.device).cuda_stream != stream:
        raise ArgumentError(
            "PyTorch's current stream is not lamina's; pass its cuda_stream as stream=..."
        )


def rows_in_place(values: Values, what: str, stream: int) -> object:
    """As `floats`, but what is on a GPU stays there."""
    # A step can take less time than the checks below, so the usual case goes first.
    is_plain = type(values) is np.ndarray and values.ndim in (1, 2) and values.flags["CARRAY"]
    if is_plain and values.dtype == np.float32:
        return values
    if not is_on_gpu(values):
        return floats(values, what)
    if is_tensor(values):
        if values.is_complex() or values.ndim == 0:
            raise ArgumentError(f"{what} must be rows of real numbers")
        values = values.detach().resolve_neg().float()
        values = values.reshape(len(values), math.prod(values.shape[1:]))
        if values.stride(1) != 1 or values.stride(0) < values.shape[1]:
            values = values.contiguous()
    elif hasattr(values, "astype"):  # As in CuPy and JAX.
        values = values if values.dtype == np.float32 else values.astype(np.float32)
        values = values.reshape(len(values), -1) if values.ndim > 2 else values
    return _capsule(values, stream)


def destination(out: Values, stream: int) -> object:
    """The caller's own memory for a result, which is never converted."""
    check_stream(out, stream)
    if is_on_gpu(out):
        return _capsule(out, stream)
    return out.detach() if is_tensor(out) else out
