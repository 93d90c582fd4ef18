"""Shots, for Qiskit's ``BaseSamplerV2``."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub

from ..circuits.lowering import Lowered
from ..circuits.sampling import checked_shots
from ..circuits.sweep import Sweep
from ..options import Options
from ..readers.objects.qiskit_objects import from_qiskit
from .job import Job, Pub, parameter_rows


class Sampler(BaseSamplerV2):
    """Takes the options of ``sample``.

    With a number for a ``seed``, equal calls give equal shots. A NumPy ``Generator`` moves on with each call, and
    without a seed every call is different. The pubs and parameter sets of one call are always independent.
    """

    def __init__(
        self, *, default_shots: int = 1024, seed: int | np.random.Generator | None = None, **options: Any
    ) -> None:
        self.default_shots, self.seed, self._jobs = checked_shots(default_shots, 0), seed, 0
        self.options = Options.of(seed=None if isinstance(seed, np.random.Generator) else seed, **options)
        if seed is None and (self.options.mpi or self.options.checkpoint is not None):
            raise ValueError("With mpi or checkpoint, every process must draw the same shots. Give a seed.")

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> Job:
        """Each result has a ``BitArray`` for each classical register, and our ``report`` in its metadata."""
        shots, random = self.default_shots if shots is None else shots, np.random.default_rng(self.seed)
        coerced = [SamplerPub.coerce(pub, shots) for pub in pubs]
        if any(not pub.circuit.cregs for pub in coerced):
            warnings.warn(
                "A circuit has no classical register, so its result is empty. Add measurements.", stacklevel=2
            )
        read = [_read(pub, random) for pub in coerced]
        self._jobs += 1
        return Job(read, self.options, self._jobs - 1)


def _read(pub: SamplerPub, random: np.random.Generator) -> Pub:
    """At once, since the caller may go on to change the circuit."""
    circuit, shape, metadata = pub.circuit, pub.shape, copy.copy(pub.circuit.metadata)
    shots, rows = checked_shots(pub.shots, circuit.num_clbits), parameter_rows(pub)
    lowered, seeds = Lowered(from_qiskit(circuit)), random.integers(1 << 62, size=len(rows)).tolist()
    registers = {register.name: [circuit.find_bit(bit).index for bit in register] for register in circuit.cregs}
    DataBin(**dict.fromkeys(registers))  # refuses a register with the name of one of its own members

    def run(options: Options) -> SamplerPubResult:
        sweep = Sweep(lowered, rows, options)
        packed = {name: np.zeros((len(rows), shots, -(-len(own) // 8)), np.uint8) for name, own in registers.items()}
        for row, bits in enumerate(sweep.samples(shots, seeds) if lowered.circuit.measurements else ()):
            for name, own in registers.items():
                # A register is a big-endian number, whose least significant bit is its first.
                packed[name][row] = np.packbits(bits[:, own], axis=1, bitorder="little")[:, ::-1]
        arrays = {
            name: BitArray(own.reshape(*shape, *own.shape[1:]), len(registers[name])) for name, own in packed.items()
        }
        return SamplerPubResult(
            DataBin(**arrays, shape=shape),
            metadata={"shots": shots, "circuit_metadata": metadata, "report": sweep.report},
        )

    return run
