"""The two places where we compute, behind one interface: raw memory, copies and a way to run kernels."""

from typing import Any

from .base import Buffer, Device
from .cpu import CpuDevice
from .gpu import GpuDevice, why_no_gpu

__all__ = ["Buffer", "CpuDevice", "Device", "GpuDevice", "describe", "device_of", "open_device"]


def open_device(
    kind: str, *, threads: int | None = None, stream: Any = None, number: int | None = None, compressible: bool = False
) -> Device:
    """``kind`` is ``cpu``, ``gpu`` or ``auto``. ``number`` picks a GPU, counted round those present."""
    if kind == "gpu" or (kind == "auto" and why_no_gpu(number) is None):
        return GpuDevice(stream, number, compressible)
    if stream is not None or compressible:
        raise ValueError("A stream and compressible memory need the GPU, but this work runs on the CPU.")
    return CpuDevice(threads)


def is_cupy(array: Any) -> bool:
    return type(array).__module__.partition(".")[0] == "cupy"


def device_of(array: Any, stream: Any = None) -> Device:
    """The device that holds a NumPy or CuPy array."""
    return GpuDevice(stream, array.device.id) if is_cupy(array) else open_device("cpu", stream=stream)


def describe() -> dict[str, str]:
    """What this machine offers, for people to read."""
    try:
        import cupy

        version = cupy.__version__
    except ImportError:
        version = "not installed"
    reason = why_no_gpu()
    gpu = f"none: {reason}" if reason else GpuDevice().summary()
    return {"device": "cpu" if reason else "gpu", "cpu": CpuDevice().summary(), "gpu": gpu, "cupy": version}
