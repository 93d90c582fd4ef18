"""The decisions for one network, and all that follows from them."""

import bisect
import dataclasses
import functools
import itertools
import math
from typing import Any

from ..compiler.machine import Machine
from ..compiler.program import Program, lower
from ..compiler.schedule import Schedule, make_schedule
from ..compiler.sharding import Sharding, sharding
from ..compiler.steps import Apply, Pass, Upload
from ..network.network import Labels, Network
from ..network.tree import Path, Tree
from .cost.forecast import Forecast, forecast, held_bytes
from .cost.sizes import bits_per_part, can_code, coded_bits_per_part, likely_bits_per_part
from .given import Given

_FINEST_SHARE_BITS = 8
#: Far beyond it every value would round to zero with every seed, and the seeds would show no error.
_MOST_ERROR = 1.0
#: Of one even rounding, over the squared norm before it. More would save next to nothing.
_MOST_NOISE = 1.0


def is_shareable(network: Network, keep: bool, held: Given | None) -> bool:
    """Whether ranks can each hold a share: it is a state that is read where it lies, and made by this run."""
    return network.state and keep and held is None


@dataclasses.dataclass(frozen=True, eq=False)
class Contraction:
    network: Network
    machine: Machine
    path: Path
    sliced: Labels
    #: Intermediates of more than 2^compress_above elements are compressed.
    compress_above: int | None
    #: The relative L2 error that all of them together may add. With even noise, the squared norm grows by
    #: exp(error^2 / 2).
    error: float
    segment_bits: int
    #: Whether the result stays in storage, and may be compressed there. A state is read where it lies, and any other
    #: is handed over as a compressed array.
    keep: bool
    #: How many bits fewer than Gaussian noise a part is expected to take. Heavy tails compress better.
    tail_bits: float = 0.0
    #: The last pass only sums the squares of the result, and stores nothing: see ``Engine.contract``.
    summed: bool = dataclasses.field(default=False, kw_only=True)
    #: Unless it is ``None``, a state is rounded with even noise, which readings divide out. That fails for the noise of
    #: a state that is not whole yet, so one that lacks a bit has at most this error, and half of it for each more.
    partial_error: float | None = dataclasses.field(default=None, kw_only=True)
    #: A summed state's passes over more than 2^half_above elements run in half precision. The run is given up if their
    #: ``HalfError`` passes ``half_error``.
    half_above: int | None = dataclasses.field(default=None, kw_only=True)
    half_error: float = dataclasses.field(default=0.0, kw_only=True)
    #: With even noise, tensors with coarse steps are entropy-coded, and the state is made whole early.
    coded: bool = dataclasses.field(default=False, kw_only=True)
    #: The MPI ranks that each hold a share of the state. A run sets it to those that it has.
    ranks: int = dataclasses.field(default=1, kw_only=True)
    #: Those that its layouts were chosen for. It stays, so that any number of ranks round alike.
    layout_ranks: int = dataclasses.field(default=1, kw_only=True)
    #: Such a contraction serves one stored state, so its plan is never saved.
    held: Given | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.summed and (self.sliced or self.network.groups):
            raise ValueError("Squares cannot be summed over slices, or at the end of a round trip.")
        if self.coded and self.partial_error is None:
            raise ValueError("The entropy code is only for a state with even noise.")
        if self.half_above is not None and not (self.summed and self.network.state and self.machine.half):
            raise ValueError("Half precision is only for the expectations of a state, on a GPU that has it.")

    @property
    def slices(self) -> int:
        return 1 << len(self.sliced)

    @functools.cached_property
    def tree(self) -> Tree:
        return Tree(self.network.without(self.sliced), self.path)

    def _schedule(self, compress_above: int | None, half_above: int | None = None) -> Schedule:
        ordered = self.keep and not (self.network.state or self.summed)
        decisions = (self.tree, self.machine, compress_above, self.segment_bits, self.keep)
        held, early = self.held.stored if self.held else None, self.coded and compress_above is not None
        return make_schedule(
            *decisions,
            ordered=ordered,
            summed=self.summed,
            held=held,
            half_above=half_above,
            early=early,
            ranks=self.layout_ranks,
        )

    @functools.cached_property
    def schedule(self) -> Schedule:
        return self._schedule(self.compress_above, self.half_above)

    @functools.cached_property
    def sharding(self) -> Sharding:
        return sharding(self.schedule.steps, self.ranks)

    @functools.cached_property
    def program(self) -> Program:
        return lower(self.network, self.schedule, self.machine, {leg.stop - 1 for leg in self.legs})

    @functools.cached_property
    def sliced_strides(self) -> list[tuple[int, int, int]]:
        """Each input that has a sliced label, that label, and its stride there."""
        terms = enumerate(self.network.inputs) if self.sliced else ()
        return [(n, x, 1 << place) for n, term in terms for place, x in enumerate(reversed(term)) if x in self.sliced]

    @functools.cached_property
    def uploaded(self) -> frozenset[int]:
        """The inputs that go to the device in pieces."""
        return frozenset(step.node for step in self.schedule.steps if isinstance(step, Upload))

    @functools.cached_property
    def lossy(self) -> bool:
        return bool(self.schedule.rounded)

    @functools.cached_property
    def tensor_errors(self) -> dict[int, float]:
        """By a tensor's bits. Squared errors in proportion to the sizes make the fewest bytes in all."""
        sizes = [tensor.bits for tensor in self.schedule.packed]
        shares = {bits: 2.0 ** max(bits - max(sizes), -_FINEST_SHARE_BITS) for bits in set(sizes)}
        total = sum(shares[bits] for bits in sizes)
        error = min(self.error, _MOST_ERROR) if self.partial_error is None else self.error
        errors = {bits: error * (share / total) ** 0.5 for bits, share in shares.items()}
        if self.partial_error is None:
            return errors
        most = math.log1p(_MOST_NOISE)
        errors = {bits: math.sqrt(2 * math.expm1(min(own**2 / 2, most))) for bits, own in errors.items()}
        for bits, free_bits in {(tensor.bits, tensor.free_bits) for tensor in self.schedule.packed}:
            if self.partial_error and (lacking := self.whole_bits - free_bits) > 0:
                halvings = max(0, lacking - 1 - self.coded)
                errors[bits] = min(errors[bits], self.partial_error * 2.0 ** -min(halvings, _FINEST_SHARE_BITS))
        return errors

    @functools.cached_property
    def legs(self) -> list[slice]:
        """The steps up to each of the network's stops, and those after the last."""
        steps, (stops, leaves) = self.schedule.steps, (self.network.stops, len(self.network.inputs))
        starts = [0]
        for number, step in enumerate(steps) if stops else ():
            applied = (op for op in step.operations if isinstance(op, Apply)) if isinstance(step, Pass) else ()
            latest = max((node for op in applied for node in op.nodes if node < leaves), default=0)
            starts += [number] * (bisect.bisect_right(stops, latest) + 1 - len(starts))
        return [slice(*pair) for pair in itertools.pairwise([*starts, len(steps)])]

    @property
    def whole_bits(self) -> int:
        """Of a state, less its symmetries."""
        return self.schedule.steps[self.legs[0].stop - 1].result.free_bits

    @functools.cached_property
    def part_bits(self) -> dict[int, float]:
        """By a tensor's bits, the bits that each real and imaginary part is expected to take."""
        bits = {bits: bits_per_part(error, self.tail_bits) for bits, error in self.tensor_errors.items()}
        # Much noise makes a state Gaussian, whatever it was.
        spare = max(0.0, -self.tail_bits)
        return bits | {own: coded_bits_per_part(self.tensor_errors[own]) + spare for own in self.coded_sizes}

    @functools.cached_property
    def coded_sizes(self) -> frozenset[int]:
        """The bits of the tensors that are entropy-coded."""
        return frozenset(bits for bits, error in self.tensor_errors.items() if self.coded and can_code(error))

    @property
    def host_bytes(self) -> int:
        """The host's workspace, which counts against the budget when the CPU is the device."""
        return 16 * self.program.workspace_size if self.machine.kind == "cpu" else 0

    @functools.cached_property
    def sketch(self) -> Forecast:
        """A forecast that spares the writing of programs, for comparing candidates."""
        return self._forecast(0)

    @functools.cached_property
    def forecast(self) -> Forecast:
        return self._forecast(self._program_bytes)

    def _forecast(self, program_bytes: int) -> Forecast:
        errors, coded = self.tensor_errors if self.ranks > 1 else {}, self.coded_sizes
        likely = {bits: likely_bits_per_part(error, self.tail_bits, bits in coded) for bits, error in errors.items()}
        return forecast(
            self.schedule, self.machine, self.part_bits, program_bytes, self.held, coded, self.ranks, likely
        )

    @property
    def _program_bytes(self) -> int:
        return self.host_bytes + (self.program.device_bytes + 2048 if self.schedule.steps else 0)

    @functools.cached_property
    def dense_peak_bytes(self) -> int:
        if not self.lossy:
            return self.forecast.peak_bytes
        return forecast(self._schedule(None), self.machine, {}, self._program_bytes, self.held).peak_bytes

    @property
    def kept_bytes(self) -> int:
        """What it adds to the peak of a round trip to keep the final state."""
        final = self.schedule.steps[self.legs[-3]][-1].result
        return held_bytes(final, len(self.sharding.own(final, 0)), self.forecast.paging, self.part_bits)

    def on_ranks(self, ranks: int) -> "Contraction":
        """Shared among them, if it is a whole state that has a segment for each."""
        shared = ranks > 1 and is_shareable(self.network, self.keep, self.held)
        ranks = ranks if shared and max(step.result.segments for step in self.schedule.steps) >= ranks else 1
        return self if ranks == self.ranks else self._but(ranks=ranks)

    def with_error(self, error: float) -> "Contraction":
        return self._but(error=error)

    def _but(self, **changes: Any) -> "Contraction":
        """Spares scheduling it again."""
        made = dataclasses.replace(self, **changes)
        made.__dict__.update(
            {name: self.__dict__[name] for name in ("tree", "schedule", "program") if name in self.__dict__}
        )
        return made

    def on_tree(self, tree: Tree) -> "Contraction":
        """Spares building ``tree`` again."""
        self.__dict__["tree"] = tree
        return self
