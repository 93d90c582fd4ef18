"""A circuit's state, which stays on its device. ``docs/circuits.md`` is its manual."""

import contextlib
import dataclasses
import math
import os
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..devices import Device
from ..driver.attempt import checked_tolerance
from ..driver.job import SIGMAS
from ..driver.resident_job import check_options
from ..driver.runner import plan_only
from ..driver.setting import Setting
from ..driver.solve import solve
from ..options import Options
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..report import AccuracyError, AccuracyWarning, Report, Result
from ..storage import state_files
from ..storage.resident import Resident, Wear
from ..units import format_bytes
from .bits import bit_table
from .circuit import Circuit
from .expectations import Expectation
from .lowering import Lowered
from .observable import Observable
from .question import Experiment
from .resident_jobs import STATE_MARGIN, EvolutionJob, ExpectationJob, ReadingJob, evolution
from .sampling import Samples, checked_shots
from .sectors import EVERYTHING, Group, Sector
from .state_network import MOST_WIRES

_LOST = (
    "This state is lost: evolve failed while it rewrote the state in place, as the budget had no room for a copy. "
    "Simulate or load it again."
)


class Converters(NamedTuple):
    """From anyone's circuits and observables to ours. The door that makes a state supplies them."""

    circuit: Callable[[Any], Circuit]
    observable: Callable[[Any, Circuit], Observable]


class State:
    """Made by ``simulate`` or ``load``. It owns its memory, and frees it when it is dropped.

    Each method takes the options of ``simulate``, and by default has those that the state was made with. ``memory``
    counts the state too. ``report`` is that of the run which made the state or last evolved it.
    """

    def __init__(
        self, resident: Resident, report: Report, phase_doubt: str, options: dict[str, Any], converters: Converters
    ) -> None:
        self.qubits, self.device, self.report = len(resident.order), resident.device.kind, report
        self._resident, self._phase_doubt, self._converters = resident, phase_doubt, converters
        self._options = {name: value for name, value in options.items() if name not in ("plan", "progress")}
        self._lock, self._sector = threading.RLock(), EVERYTHING

    @property
    def nbytes(self) -> int:
        """Every byte that it holds on its device."""
        return self._resident.nbytes

    @property
    def error_estimate(self) -> float:
        """Its relative L2 error, from all roundings so far and from float32 arithmetic."""
        return self._resident.wear.error

    def __repr__(self) -> str:
        kind = "lost" if self._resident.gone else "compressed" if self._resident.tensor.packed else "dense"
        return f"<State: {self.qubits} qubits on the {self.device}, {kind}, {format_bytes(self.nbytes)}>"

    def __reduce__(self) -> Any:
        raise TypeError("A State cannot be pickled or copied. Use save and load.")

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[Resident]:
        """One call at a time, since evolving frees what another would read."""
        with self._lock, self._resident.device.active():
            if self._resident.gone:
                raise RuntimeError(_LOST)
            yield self._resident

    def _settings(self, own: dict[str, Any]) -> Options:
        options = _checked(self._options | own)
        if options.plan is not None:
            raise ValueError("A State's methods plan for the way that it is stored, so plan does not apply.")
        if options.device not in ("auto", self.device):
            raise ValueError(
                f"The state is on the {self.device}, so it cannot use backend={options.backend!r}. To move it, save it "
                f"and load it with device={options.device!r}."
            )
        if options.device == "auto":
            options = dataclasses.replace(options, backend=f"{'numpy' if self.device == 'cpu' else 'cupy'}_compressed")
        if options.memory is None:
            memory = Setting.of(options, running=True).limits.budget_bytes + self.nbytes
            options = dataclasses.replace(options, memory=memory)
        return options

    def _count_in(self, report: Report, error: float, float32_error: float, allowed: float, before: Wear) -> None:
        """Gives a run's report the errors that include those which the state had ``before``."""
        report.error_estimate, report.float32_estimate = error, float32_error
        report.compressed_tensors += before.roundings
        if self._resident.tensor.packed and not report.compressed_held_bytes:
            report.compressed_dense_bytes, report.compressed_held_bytes = 8 << self.qubits, self.nbytes
        if math.hypot(error, float32_error) > allowed:
            doubt = "The errors that the state has gathered exceed the tolerance. Make it with a tighter one."
            report.tolerance_met = False
            report.notes.append(doubt)
            warnings.warn(doubt, AccuracyWarning, stacklevel=3)

    def expectation(self, observable: Any, **options: Any) -> Expectation:
        """As the function ``expectation``. The state stays as it is."""
        many, blank = isinstance(observable, list | tuple), Circuit(self.qubits)
        observables = [self._converters.observable(each, blank) for each in (observable if many else [observable])]
        experiment = Experiment(Lowered(blank, from_zeros=False), observables)
        if not observables:
            raise ValueError("The list of observables is empty.")

        def presented(expectations: np.ndarray, report: Report) -> Expectation:
            terms = experiment.terms(expectations)
            values = np.array([each.constant + own.sum() for each, own in zip(observables, terms, strict=True)])
            return Expectation(values, report, terms) if many else Expectation(float(values[0]), report, terms[0])

        with self._in_use() as resident:
            settings, question = self._settings(options), experiment.question
            if not question.strings:
                return presented(np.zeros(0), Report(self.device, "state"))
            job = ExpectationJob(resident, question, Setting.of(settings, running=True).limits.machine)

            def present(result: Result) -> Expectation:
                allowed = checked_tolerance(settings) * question.scale / SIGMAS
                self._count_in(result.report, *job.errors(result.value, resident.wear), allowed, resident.wear)
                return presented(job.expectations(result.value), result.report)

            return solve([job], settings, present)

    def sample(self, shots: int, **options: Any) -> Samples:
        """Measurements of every qubit, which leave the state as it is. The same ``seed`` gives the same ones."""
        shots = checked_shots(shots, self.qubits)
        with self._in_use() as resident:
            settings, wear = self._settings(options), resident.wear
            result = solve([ReadingJob.drawing(resident, shots, settings.seed, self._sector)], settings)
            distance, allowed = math.sqrt(wear.noise) + wear.noise, checked_tolerance(settings)
            self._count_in(result.report, distance, wear.float32_error, allowed, wear)
        bits = np.empty((shots, self.qubits), np.int8)
        for qubit in range(self.qubits):
            bits[:, qubit] = result.value >> qubit & 1
        return Samples(bits, result.report)

    def amplitudes(self, bits: Any, **options: Any) -> Result:
        """At text such as ``"0110"``, with qubit 0 leftmost, or at 0 and 1 along the last axis. Several give an array.

        The error is the L2 norm of theirs, and the tolerance is relative to the state's norm, which is 1.
        """
        table = bit_table(bits, self.qubits)
        outcomes, places = np.unique(np.ravel(table @ (1 << np.arange(self.qubits))), return_inverse=True)
        with self._in_use() as resident:
            if self._phase_doubt:
                raise ValueError(self._phase_doubt)
            settings, wear = self._settings(options), resident.wear
            result = solve([ReadingJob.looking_up(resident, outcomes)], settings)
            error = math.sqrt(min(wear.noise, len(outcomes) * wear.element_noise))
            share = max(float(np.linalg.norm(result.value)), math.sqrt(len(outcomes) / 2**self.qubits))
            allowed = checked_tolerance(settings) / STATE_MARGIN
            self._count_in(result.report, error, share * wear.float32_error, allowed, wear)
        values = result.value[places].reshape(table.shape[:-1]) * self._sector.holds(table)
        return Result(values if values.ndim else complex(values), result.report)

    def evolve(self, circuit: Any, parameters: Any = None, **options: Any) -> "State":
        """Applies more gates, and returns the state itself. Their error adds to that which it has.

        If the budget has room for a copy, a failure leaves the state as it was. Otherwise the state is then lost.
        """
        circuit = self._converters.circuit(circuit)
        if circuit.qubits != self.qubits:
            raise ValueError(
                f"The circuit has {circuit.qubits} qubits, but the state has {self.qubits}. Give it the idle ones too."
            )
        lowered = Lowered(circuit, from_zeros=False)
        with self._in_use() as resident:
            sweep = evolution(lowered, lowered.at(parameters), resident)
            settings, before = self._settings(options), resident.wear
            copying, in_place = (EvolutionJob(sweep, resident, consumed) for consumed in (False, True))
            _check_precision(copying, settings)
            try:
                result = solve([copying if _may_copy(copying, in_place, settings) else in_place], settings)
            except BaseException as error:
                if resident.gone:
                    error.add_note(_LOST)
                raise
            wear = result.value.wear = before.then(result.value.wear)
            self._resident, self.report, self._sector = result.value, result.report, EVERYTHING
            self._phase_doubt = self._phase_doubt or circuit.phase_doubt
            self.report.notes += circuit.notes
            self._count_in(self.report, math.sqrt(wear.noise), wear.float32_error, checked_tolerance(settings), before)
        return self


def _checked(options: dict[str, Any]) -> Options:
    """The errors are known without a further run, so they are always estimated."""
    settings = Options.of(**options)
    check_options(settings)
    return dataclasses.replace(settings, estimate=True)


def _check_precision(job: EvolutionJob, options: Options) -> None:
    """Before the run, which may use the state up."""
    if (least := job.margin * job.float32_error([])) >= checked_tolerance(options):
        raise AccuracyError(
            f"A State holds complex64, whose rounding over these gates is too much for a tolerance of "
            f"{options.tolerance:g}. One of {2 * least:.0e} would do. The functions expectation, sample and amplitude "
            "can go beyond that.",
            error_estimate=job.float32_error([]),
        )


def _plan_if_any(job: EvolutionJob, options: Options) -> Plan | None:
    try:
        return plan_only([job], options)
    except Refusal as refusal:
        traceback.clear_frames(refusal.__traceback__)  # they form a cycle, which would keep the state alive
        return None


def _may_copy(copying: EvolutionJob, in_place: EvolutionJob, options: Options) -> bool:
    """A copy is not worth a compression that could be spared."""
    if (plan := _plan_if_any(copying, options)) and plan.compressed_tensors:
        other = _plan_if_any(in_place, options)
        return other is None or other.compressed_tensors > 0
    return plan is not None


def simulate(
    circuit: Circuit, parameters: Any, options: dict[str, Any], converters: Converters, sector: Sector = EVERYTHING
) -> State:
    """The caller may know a ``sector`` that the state lies in."""
    settings = _checked(options)
    if not circuit.qubits:
        raise ValueError("A State needs at least one qubit, but the circuit has none.")
    if circuit.qubits > MOST_WIRES:
        raise MemoryError(
            f"The state of {circuit.qubits} qubits has 2^{circuit.qubits} amplitudes. The functions expectation and "
            "amplitude need no whole state."
        )
    lowered = Lowered(circuit)
    job = EvolutionJob(evolution(lowered, lowered.at(parameters), None), None)
    _check_precision(job, settings)

    def present(result: Result) -> State:
        result.report.notes += circuit.notes
        state = State(result.value, result.report, circuit.phase_doubt, options, converters)
        state._sector = sector
        return state

    return solve([job], settings, present)


def save(path: str | os.PathLike[str], state: State) -> None:
    with state._in_use() as resident:
        tolerance = _checked(state._options).tolerance
        state_files.save(path, state_files.Saved(resident, not state._phase_doubt, tolerance, state._sector.groups))


def load(path: str | os.PathLike[str], device: Device, converters: Converters) -> State:
    resident, phase_known, tolerance, groups = state_files.load(path, device)
    doubt = (
        "" if phase_known else "The state was made by a circuit whose global phase is unknown, so it has no amplitudes."
    )
    report, wear = Report(device.kind, "state", peak_bytes=resident.nbytes), resident.wear
    state = State(resident, report, doubt, {"tolerance": tolerance}, converters)
    state._sector = Sector(tuple(Group(*group) for group in groups))
    state._count_in(report, math.sqrt(wear.noise), wear.float32_error, math.inf, wear)
    return state
