from importlib.util import find_spec

import pytest

import lamina


def has_gpu() -> bool:
    return any(info.device.startswith("cuda") for info in lamina.devices())


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("torch") and not find_spec("torch"):
        pytest.skip("needs PyTorch")
    if item.get_closest_marker("cuda") and not has_gpu():
        pytest.skip("needs a GPU")
