"""Runs jobs without waiting for them: a few threads, each with a stream of its own, steer the device."""

import concurrent.futures
import dataclasses
import functools
import os
import threading
from collections.abc import Callable
from typing import TypeVar

from ..cluster import ranks
from ..devices import open_device
from ..options import Options

T = TypeVar("T")
_STREAMS = 4
_own = threading.local()


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(_STREAMS, "qtensor_compress-job")


def in_background(run: Callable[[Options], T], options: Options) -> concurrent.futures.Future[T]:
    """The job follows the work now on the caller's stream. Without ``options.stream`` it runs on one of ours."""
    device = open_device(options.device)
    with device.active():
        ready = device.record()

    def steer() -> T:
        if device.kind == "cpu":
            return run(options)
        number = open_device("gpu", number=ranks.start().local_rank).number if options.mpi else device.number
        with device.xp.cuda.Device(number):
            streams = _own.__dict__.setdefault("streams", {})
            if number not in streams:
                streams[number] = device.xp.cuda.Stream(non_blocking=True)
            with streams[number] if options.stream is None else options.stream as stream:
                stream.wait_event(ready)
                return run(dataclasses.replace(options, stream=stream))

    return ranks.in_turn(steer) if ranks.together(options) else _pool(os.getpid()).submit(steer)
