"""Measures a device's rates on a small circuit, once, and remembers them."""

import dataclasses
import hashlib
import json
import time
from typing import Any

import numpy as np

from .. import __version__
from ..compiler.machine import CARDS, Machine, typical_cpu
from ..devices import Device, cache, compiling
from ..network.network import Network
from ..planning.contraction import Contraction
from ..planning.search import orders
from .engine import Engine
from .host.inputs import Inputs
from .host.small import HostRun

_RATES = ("gate_seconds", "dense_seconds", "decode_seconds", "encode_seconds", "product_seconds")


def _entry(device: Device) -> str:
    return "rates-" + hashlib.sha256(f"{__version__} {device.model}".encode()).hexdigest()[:16]


def _typical(device: Device) -> Machine:
    if device.kind == "cpu":
        return typical_cpu(device.model, device.workers, 0)
    card = next((card for name, card in CARDS.items() if name in device.model.lower().replace(" ", "")), CARDS["a100"])
    chunk_bits = 13 if device.shared_bytes > 1 << 16 else 12
    return dataclasses.replace(
        card, name=device.model, workers=device.workers, memory_bytes=0, chunk_bits=chunk_bits, half=device.half
    )


def known_machine(device: Device) -> tuple[Machine, bool]:
    """The device's rates, and whether they were measured. If not, they are typical ones."""
    stored = cache.recall(_entry(device))
    return dataclasses.replace(_typical(device), **json.loads(stored or "{}")), stored is not None


def calibrate(device: Device, budget_bytes: int) -> None:
    """Does nothing if the budget has no room for a tensor that is large enough to time."""
    bits = 27 if device.kind == "gpu" else 21 + device.workers.bit_length() // 2
    if 16 << bits <= budget_bytes:
        with compiling.counted():
            cache.remember(_entry(device), lambda: json.dumps(_measure(device, bits)).encode())


def _circuit(bits: int, layers: int) -> tuple[Network, list[np.ndarray]]:
    random = np.random.default_rng(0)
    inputs: list[tuple[int, int]] = []
    arrays: list[np.ndarray] = []
    for start in range(0, layers * bits, bits):
        inputs += [(start + q, start + (5 * q + 3) % bits) for q in range(bits) if q != (5 * q + 3) % bits]
        arrays += [np.exp(6j * random.random((2, 2))) for _ in range(len(inputs) - len(arrays))]
        inputs += [(start + bits + q, start + q) for q in range(bits)]
        arrays += [np.array([[0.8, 0.6j], [0.6j, 0.8]])] * bits
    return Network(tuple(inputs), tuple(range(layers * bits, layers * bits + bits)), state=True), arrays


def _seconds(device: Device, contraction: Contraction, arrays: list[np.ndarray]) -> float:
    host, times = HostRun(contraction, Inputs(arrays), np.arange(len(arrays)), {}), []
    with Engine(device, contraction, 2**62, 0) as engine:
        for _ in range(3):
            start = time.perf_counter()
            engine.store.destroy(engine.contract(host, 0, lambda _: None))
            times.append(time.perf_counter() - start)
    return min(times)


def _product_seconds(device: Device) -> float:
    side, times = 2048 if device.kind == "gpu" else 384, []
    with device.active():
        matrix: Any = device.xp.full((1, side, side), 0.3 + 0.7j, np.complex64)
        for _ in range(3):
            start = time.perf_counter()
            device.xp.matmul(matrix, matrix)
            device.synchronize()
            times.append(time.perf_counter() - start)
    return min(times) / side**3


def _measure(device: Device, bits: int) -> dict[str, float]:
    """Scales the typical rates so that they predict a dense run and a compressed one."""
    machine, (network, arrays) = _typical(device), _circuit(bits, 3)
    factors = []
    for above in (None, bits - 4):
        contraction = Contraction(network, machine, orders.in_time_order(network), (), above, 0.02, bits - 2, True)
        factors.append(_seconds(device, contraction, arrays) / contraction.forecast.seconds)
    rates = {
        name: getattr(machine, name) * factor
        for name, factor in zip(_RATES, np.repeat(factors, 2).tolist(), strict=False)
    }
    return {**rates, "product_seconds": _product_seconds(device)}
