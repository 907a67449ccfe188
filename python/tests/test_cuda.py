"""Device memory by DLPack, from an array type of these tests' own, so that a simulator will do."""

import ctypes
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import Array, blobs, same_weights, trainer_for

import lamina

pytestmark = pytest.mark.cuda
POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t


def call(function: str, *arguments: object) -> None:
    """Calls the CUDA runtime that lamina has loaded."""
    loaded = re.findall(r"/\S*(?:libcudart|libgpusim)\.so\S*", Path("/proc/self/maps").read_text())
    assert getattr(ctypes.CDLL(loaded[0]), function)(*arguments) == 0


class GpuArray:
    def __init__(self, values: Array) -> None:
        self.host = np.array(values, np.float32)
        self.address = POINTER()
        self.streams: list[int] = []
        call("cudaMalloc", ctypes.byref(self.address), SIZE(self.host.nbytes))
        call("cudaMemcpy", self.address, POINTER(self.host.ctypes.data), SIZE(self.host.nbytes), 1)
        call("cudaDeviceSynchronize")

    def read(self) -> Array:
        call("cudaMemcpy", POINTER(self.host.ctypes.data), self.address, SIZE(self.host.nbytes), 2)
        return self.host

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, *, stream: int) -> object:
        """NumPy's description of the host's copy, but for its first fields: address and device."""
        self.streams.append(stream)
        capsule = self.host.__dlpack__()
        get = ctypes.PYFUNCTYPE(POINTER, ctypes.py_object, ctypes.c_char_p)
        fields = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        POINTER.from_address(fields).value = self.address.value
        ctypes.c_int.from_address(fields + ctypes.sizeof(POINTER)).value = 2
        return capsule


def test_device_memory_trains_and_predicts_as_host_memory_does() -> None:
    x, y = blobs(48)
    theirs, ours = trainer_for(device="cuda", path="layered"), trainer_for(path="layered")
    gpu_x, gpu_y = GpuArray(x), GpuArray(y)
    for trainer, data in ((theirs, (x, y)), (ours, (gpu_x, gpu_y))):
        trainer.fit(*data, epochs=2, batch_size=32)
        trainer.step(*data)
    assert ours.placement and ours.placement.device == "cuda"
    assert same_weights(ours.model, theirs.model)
    assert set(gpu_x.streams) == {1}

    expected = ours.model.predict_proba(x)
    np.testing.assert_allclose(ours.model.predict_proba(gpu_x), expected, atol=1e-5)
    predictor = lamina.Predictor(ours.model)
    written = predictor.predict_proba(gpu_x, out=GpuArray(np.zeros((48, 3))))
    np.testing.assert_allclose(written.read(), expected, atol=1e-5)


def test_the_producer_hears_of_the_callers_stream() -> None:
    stream = POINTER()
    call("cudaStreamCreateWithFlags", ctypes.byref(stream), 1)
    x, y = map(GpuArray, blobs(16))
    trainer = trainer_for(device="cuda", stream=stream.value)
    trainer.step(x, y)
    assert trainer.take_metrics().loss > 0 and x.streams == [stream.value]


def test_memories_are_not_mixed() -> None:
    x, y = blobs(16)
    mistakes: list[tuple[Any, ...]] = [("auto", GpuArray(x), y), ("cpu", GpuArray(x), GpuArray(y))]
    for device, *data in mistakes:
        with pytest.raises(lamina.ArgumentError, match="memory"):
            trainer_for(device=device).step(*data)


@pytest.mark.parametrize("name", ["step", "accumulate", "backward"])
def test_a_call_is_done_with_another_librarys_array_when_it_returns(name: str) -> None:
    stream = POINTER()
    call("cudaStreamCreateWithFlags", ctypes.byref(stream), 1)
    x, y = blobs(16)
    ours, theirs = trainer_for(device="cuda", stream=stream.value), trainer_for(device="cuda")
    for _ in range(2):  # The first call is planned, which may wait.
        given = GpuArray(x[:, :3] if name == "backward" else x)
        for trainer, first, labels in ((theirs, given.host, y), (ours, given, GpuArray(y))):
            if name == "backward":
                trainer.forward(x)
                trainer.backward(first)
            else:
                getattr(trainer, name)(first, labels, **({} if name == "step" else {"share": 1}))
        call("cudaStreamQuery", stream)
        call("cudaMemset", given.address, 0, SIZE(given.host.nbytes))
    np.testing.assert_array_equal(ours.gradients()["0.weight"], theirs.gradients()["0.weight"])
