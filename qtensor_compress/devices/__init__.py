"""The two places where we compute, behind one interface: raw memory, copies and a way to run kernels."""

import functools
import warnings
from typing import Any

from . import address_space, discovery
from .base import Buffer, Device
from .cpu import CpuDevice
from .gpu import GpuDevice, why_no_gpu

__all__ = ["Buffer", "CpuDevice", "Device", "GpuDevice", "describe", "device_of", "open_device"]


def open_device(
    kind: str, *, threads: int | None = None, stream: Any = None, number: int | None = None, compressible: bool = False
) -> Device:
    """``kind`` is ``cpu``, ``gpu`` or ``auto``. ``number`` picks a GPU, counted round those present."""
    address_space.prepare()
    reason = why_no_gpu(number) if kind == "auto" else None
    if kind != "cpu" and reason is None:
        return GpuDevice(stream, number, compressible)
    if reason:
        _warn_of_idle_card(reason)
    if stream is not None or compressible:
        raise ValueError("A stream and compressible memory need the GPU, but this work runs on the CPU.")
    return CpuDevice(threads)


@functools.cache
def _warn_of_idle_card(reason: str) -> None:
    """Once for each reason."""
    if discovery.has_card():
        warnings.warn(
            f"This machine has an NVIDIA card, but the work runs on the CPU: {reason}. If that is what you want, "
            "choose the numpy_compressed backend.",
            RuntimeWarning,
            stacklevel=1,
        )


def is_cupy(array: Any) -> bool:
    return type(array).__module__.partition(".")[0] == "cupy"


def device_of(array: Any, stream: Any = None) -> Device:
    """The device that holds a NumPy or CuPy array."""
    return GpuDevice(stream, array.device.id) if is_cupy(array) else open_device("cpu", stream=stream)


def describe() -> dict[str, str]:
    """What this machine offers, for people to read."""
    cpu = CpuDevice().summary()
    try:
        version = discovery.import_cupy().__version__
    except (ImportError, AttributeError, OSError) as error:
        version = "not installed" if getattr(error, "name", None) == "cupy" else "cannot be imported"
    if reason := why_no_gpu():
        gpu = f"{'present, but not usable' if discovery.has_card() else 'none'}: {reason}"
    else:
        gpu = GpuDevice().summary()
    return {"device": "cpu" if reason else "gpu", "cpu": cpu, "gpu": gpu, "cupy": version}
