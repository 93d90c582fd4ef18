"""MPI ranks that work in step and fail together.

Ranks meet only in :func:`on_all`, on a communicator of our own. A rank brings a value or an exception to each meeting,
and at exit it attends meetings until every rank has come to say that it is leaving. So no rank waits for one that will
never come. A rank that is killed is the launcher's business: it ends the job.
"""

import array
import atexit
import concurrent.futures
import contextvars
import dataclasses
import functools
import gc
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ..options import Options
from . import launchers

T = TypeVar("T")

_LEAVING = "the end of the program"
_LONGEST_NAP_SECONDS = 0.01


@dataclasses.dataclass(frozen=True)
class World:
    comm: Any
    rank: int
    size: int
    local_rank: int
    local_size: int
    pid: int
    #: The ranks on this node, and the counter in their shared memory that :func:`draw_ticket` advances.
    neighbours: tuple[int, ...]
    tickets: Any
    #: For the messages of a ``team.MpiTeam``, which must not be taken for alarms.
    trading: Any


_world: World | None = None
#: Set while a rank does its own share, when the others cannot join it in a meeting.
_alone = contextvars.ContextVar("alone", default=False)
#: Set in the thread that runs background jobs.
_queued = contextvars.ContextVar("queued", default=False)
_last_queued: list[concurrent.futures.Future[Any]] = []
_last_words = b""
_caller: threading.Thread | None = None
_caller_lock = threading.Lock()


@functools.cache
def _queue(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(1, "qtensor_compress-ranks", _queued.set, (True,))


def in_turn(job: Callable[[], T]) -> concurrent.futures.Future[T]:
    """Runs a job in the background, but in the order of the calls, which is the only order that all ranks share."""
    _check_caller()
    if _world is None:
        start()  # The thread that starts MPI must be the one that ends it.
    future = _queue(os.getpid()).submit(job)
    _last_queued[:] = [_queue(os.getpid()).submit(lambda: None)]
    return future


def leave_word(message: str) -> None:
    """What the other ranks should report, if this one exits while they wait for it."""
    global _last_words
    _last_words = message.encode(errors="replace")


def start() -> World:
    """Start MPI unless it is running, after any jobs in the background. The first call is collective."""
    global _world
    if _last_queued and not _queued.get():
        _last_queued[0].result()
    _check_thread_level()
    if _world is None:
        MPI = _started_mpi()
        from mpi4py.util.pkl5 import Intracomm  # Carries messages of more than 2 GiB.

        comm = Intracomm(MPI.COMM_WORLD.Dup())
        node = MPI.Intracomm(MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED))
        neighbours, tickets = tuple(node.allgather(comm.rank)), MPI.Win.Allocate_shared(8, comm=node)
        trading = MPI.COMM_WORLD.Dup()
        _world = World(comm, comm.rank, comm.size, node.rank, node.size, os.getpid(), neighbours, tickets, trading)
        atexit.register(_leave, _world)
    return _world


def _started_mpi() -> Any:
    try:
        import mpi4py

        ours = "mpi4py.MPI" not in sys.modules
        if ours:
            # Importing would start MPI, before the launcher has been checked.
            mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            f"Running on MPI ranks needs mpi4py and an MPI library ({error}). Install the mpi extra, "
            "'.[mpi]', and load your site's MPI or install the mpich package."
        ) from error
    if not MPI.Is_initialized():
        launchers.check_library(MPI.Get_library_version())
        MPI.Init_thread()  # jobs in the background call MPI from a thread of ours
        if not ours:
            atexit.register(MPI.Finalize)
    launchers.check_size(MPI.COMM_WORLD.size, MPI.Get_library_version())
    return MPI


def _check_thread_level() -> None:
    mpi = running_mpi()
    if mpi is not None and mpi.Query_thread() < mpi.THREAD_SERIALIZED and not mpi.Is_thread_main():
        raise RuntimeError(
            "MPI was started for one thread only, but this job runs in another, as it does with wait=False. "
            "Start MPI with THREAD_SERIALIZED or more."
        )


def _check_caller() -> None:
    """Two threads would reach their meetings in another order on each rank, and take each other's values."""
    global _caller
    if _queued.get():
        return
    with _caller_lock:
        if _caller and _caller.is_alive() and _caller is not threading.current_thread():
            raise RuntimeError(
                f"Calls with mpi=True must all come from one thread, and {_caller.name} has made one. "
                "To run jobs in the background, pass wait=False from that thread."
            )
        _caller = threading.current_thread()


def together(options: Options) -> bool:
    """Whether all ranks are making this call: ``options.mpi``, and not from within one rank's own share."""
    return options.mpi and not _alone.get()


def is_root() -> bool:
    """Whether this process is rank 0. True as long as MPI has not been started."""
    if _world is not None:
        return _world.rank == 0
    mpi = running_mpi()
    return mpi is None or mpi.COMM_WORLD.rank == 0


def local_rank() -> int:
    """This rank's number among those on its node. Never starts MPI and never waits."""
    return _place_on_node()[0]


def local_size() -> int:
    """How many ranks share this node. Never starts MPI and never waits."""
    return _place_on_node()[1]


def on_root(options: Options, make: Callable[[], T]) -> T:
    """Rank 0 calls ``make``; every rank gets its value or its exception. Without ``options.mpi``, ``make()``."""
    if not together(options):
        return make()
    return on_all(make if start().rank == 0 else lambda: None, "a step of rank 0")[0]  # type: ignore[return-value]


def on_all(make: Callable[[], T], purpose: str) -> list[T]:
    """Every rank calls its ``make`` and gets all the values, by rank. If any fails, all raise.

    ``purpose`` must be equal on all ranks: it shows up those that have fallen out of step.
    """
    _check_caller()
    world = start()
    failure: BaseException | None = None
    alarms = []
    token = _alone.set(True)
    try:
        value = make()
        message = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except BaseException as error:
        failure, message = error, _pickle_exception(error)
        alarms = [world.comm.Isend(b"", other) for other in range(world.size) if other != world.rank]
    finally:
        _alone.reset(token)
    replies = _meet(world, purpose, failure is not None, message)
    for alarm in alarms:
        alarm.Wait()

    if failure is not None:
        raise failure
    for rank, (_, failed, message) in enumerate(replies):
        if failed:
            raised = pickle.loads(message)
            raised.add_note(f"Raised on rank {rank}.")
            raise raised
    for rank, (theirs, _, message) in enumerate(replies):
        if theirs == _LEAVING and message:
            raise RuntimeError(f"Rank {rank} has stopped. {message.decode()}")
        if theirs != purpose:
            raise RuntimeError(
                f"Rank {rank} has reached {theirs}, while rank {world.rank} is at {purpose}. Every rank must make the "
                "same calls with the same arguments; if that rank failed, see its own message."
            )
    return [value if rank == world.rank else _unpickled(reply[2]) for rank, reply in enumerate(replies)]


def _unpickled(message: bytes) -> Any:
    """A plan is a million small objects, and searching them for garbage would take longer than reading them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return pickle.loads(message)
    finally:
        if collecting:
            gc.enable()


def restart_tickets(purpose: str) -> None:
    """A meeting, after which each node's next ticket is 0. Another must have been held since the last draw."""
    on_all(lambda: _update_tickets(0, "REPLACE"), purpose)


def draw_ticket() -> int:
    """The next number that no rank on this node has drawn. It does not wait for ranks that are busy."""
    return _update_tickets(1, "SUM")


def _update_tickets(operand: int, operation: str) -> int:
    mpi, tickets = running_mpi(), start().tickets
    given, before = array.array("q", [operand]), array.array("q", [0])  # MPI may use both until the unlock
    # No lock is ever exclusive. Saying so spares asking the counter's owner, who answers only between its parts.
    tickets.Lock(0, mpi.LOCK_SHARED, mpi.MODE_NOCHECK)
    tickets.Fetch_and_op(given, before, 0, op=getattr(mpi, operation))
    tickets.Unlock(0)
    return before[0]


def another_has_failed() -> bool:
    """Within :func:`on_all`: whether the meeting ahead is sure to raise, so that further work is wasted."""
    comm = start().comm
    # The first probe may only drive the transport.
    return bool(comm.Iprobe() or comm.Iprobe())


def _meet(world: World, purpose: str, failed: bool, message: bytes) -> list[tuple[str, bool, bytes]]:
    # A blocking call would spin, and take the cores from a rank that is still planning or contracting.
    arrival, nap_seconds = world.comm.Ibarrier(), 1e-5
    while not arrival.Test():
        time.sleep(nap_seconds)
        nap_seconds = min(1.2 * nap_seconds, _LONGEST_NAP_SECONDS)
    replies: list[tuple[str, bool, bytes]] = world.comm.allgather((purpose, failed, message))
    for rank, (_, sent_alarm, _) in enumerate(replies):
        if sent_alarm and rank != world.rank:
            world.comm.Recv(bytearray(), rank)
    return replies


def _leave(world: World) -> None:
    if os.getpid() == world.pid and running_mpi() is not None:
        while any(purpose != _LEAVING for purpose, _, _ in _meet(world, _LEAVING, False, _last_words)):
            pass
        world.tickets.Free()


def _pickle_exception(error: BaseException) -> bytes:
    try:
        message = pickle.dumps(error)
        if str(pickle.loads(message)) == str(error):
            return message
    except Exception:
        pass
    return pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))


def running_mpi() -> Any:
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized() else None


def _place_on_node() -> tuple[int, int]:
    return launchers.place_on_node() if _world is None else (_world.local_rank, _world.local_size)
