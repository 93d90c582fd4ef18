import gc
import shutil

import pytest

from qtensor_compress import devices
from qtensor_compress.runtime import calibration
from tests.support.emulator import EmulatedGpu


def pytest_collection_finish():
    """Or each full collection of garbage would walk through all the objects of Qiskit, Cirq and the tests."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := devices.why_no_gpu()):
        pytest.skip(f"no GPU: {reason}")


@pytest.fixture(autouse=True)
def typical_rates(monkeypatch):
    """Measured rates would make plans depend on this machine's load, and on which tests ran before."""
    monkeypatch.setattr(calibration, "known_machine", lambda device: (calibration._typical(device), True))


@pytest.fixture
def emulated(monkeypatch):
    """The GPU backends run the CUDA sources on the CPU."""
    if not shutil.which("g++"):
        pytest.skip("emulating the GPU needs g++")
    monkeypatch.setattr(devices, "GpuDevice", EmulatedGpu)


@pytest.fixture(params=["cpu", "emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def kernels(request):
    """Each set of kernels in turn, as the prefix of its backends' names."""
    if request.param == "emulated":
        request.getfixturevalue("emulated")
    return "numpy" if request.param == "cpu" else "cupy"


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def library(request):
    """For tests too large to emulate."""
    return request.param
