"""Turns options into a place to run and the limits to plan for."""

import dataclasses
import math
import os

from ..devices.cpu import usable_cores
from ..execution import calibration, ranks
from ..execution.work import Place
from ..options import Options
from ..planning.demand import Limits
from ..planning.machine import named_card

_DEFAULT_SHARE = 0.9


def _default_budget(free_bytes: float) -> int:
    """Most of what is free, in coarse steps so that a cached plan outlives small changes."""
    share = int(_DEFAULT_SHARE * free_bytes)
    shift = max(0, share.bit_length() - 4)
    return share >> shift << shift


@dataclasses.dataclass
class Setting:
    place: Place
    limits: Limits
    #: Whether measuring the device would improve the limits' rates.
    uncalibrated: bool

    @classmethod
    def of(cls, options: Options, *, running: bool) -> "Setting":
        """A plan alone, for a named card or for the GPU backend, needs no GPU."""
        strategy = options.strategy if options.lossy or options.strategy != "auto" else "slice"
        threads = options.threads
        if options.mpi:
            ranks.start()
            threads = threads or max(1, min(usable_cores(), (os.cpu_count() or 1) // ranks.local_size()))
        place = Place(options.device, threads, options.stream, options.mpi, options.compressible_memory)
        card = options.machine
        if card is not None and (running or options.device == "cpu"):
            raise ValueError(
                "machine names a card to plan for. Use it with plan or --plan-only, and not a numpy backend."
            )
        if (
            card is None
            and not running
            and options.device == "gpu"
            and place._replace(kind="auto").open().kind == "cpu"
        ):
            card = "h100"
        if card is not None:
            machine, measured = named_card(card), True
            free_bytes = machine.memory_bytes
        else:
            device = place.open()
            place = place._replace(kind=device.kind, number=device.number)
            machine, measured = calibration.known_machine(device)
            sharers = ranks.local_size() if options.mpi else 1
            if device.kind == "gpu" and sharers > 1:
                sharers = math.ceil(sharers / device.xp.cuda.runtime.getDeviceCount())
            free_bytes = device.free_bytes() // sharers if options.memory is None else 0
        budget = _default_budget(free_bytes) if options.memory is None else options.memory
        limits = Limits(machine, budget, options.host_memory, strategy, options.compress_above)
        return cls(place, limits, running and not measured)

    def calibrate(self) -> None:
        device = self.place.open()
        calibration.calibrate(device, min(self.limits.budget_bytes, device.free_bytes()))
        self.limits = dataclasses.replace(self.limits, machine=calibration.known_machine(device)[0])
        self.uncalibrated = False
