"""One circuit at many rows of parameters: it is analysed and planned once."""

import collections
import dataclasses
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..driver.solve import solve
from ..options import Options
from ..report import Report
from .expectations import Gradient, Request
from .lowering import Lowered, Point
from .observable import Observable
from .question import Experiment
from .sampling import Distribution, checked_shots, measurements_of
from .series import Series
from .small_state import SmallState
from .tangent import Tangent, function_of

#: In one run. Their weights are a table of observables by strings, which would grow as the square.
_MOST_OBSERVABLES = 512
#: The latest run of a caller's loop, by ``function_of`` it and the tolerance.
Tangents = dict[Hashable, Tangent]


class Estimates(NamedTuple):
    values: np.ndarray
    #: One standard deviation of each; NaN where the options forbade the estimate.
    errors: np.ndarray


@dataclasses.dataclass
class _Block:
    """Runs that share a plan. Each has a row, and reads the observables of some of its cells."""

    numbers: dict[int, int] = dataclasses.field(default_factory=dict)
    runs: list[tuple[int, slice]] = dataclasses.field(default_factory=list)


def _blocks(observables: Sequence[Observable], asked: np.ndarray) -> list[_Block]:
    """Rows share one if they ask for the same Pauli strings, whatever their coefficients."""
    blocks, latest = list[_Block](), dict[Hashable, _Block]()
    for start in range(0, asked.shape[1], _MOST_OBSERVABLES):
        cells, alike = slice(start, start + _MOST_OBSERVABLES), collections.defaultdict(list)
        for row, numbers in enumerate(asked[:, cells]):
            alike[numbers.tobytes()].append(row)
        for rows in alike.values():
            numbers = asked[rows[0], cells].tolist()
            strings = frozenset(term[1:] for number in numbers for term in observables[number].terms if term.qubits)
            if strings not in latest or len(latest[strings].numbers) + len(numbers) > _MOST_OBSERVABLES:
                blocks.append(_Block())
                latest[strings] = blocks[-1]
            block = latest[strings]
            for number in numbers:
                block.numbers.setdefault(number, len(block.numbers))
            block.runs += [(row, cells) for row in rows]
    return blocks


def _error(report: Report) -> float:
    return (
        math.nan if report.error_estimate is None else math.hypot(report.error_estimate, report.float32_estimate or 0)
    )


class Sweep:
    """``rows`` has the values of the parameters, in their order. ``report`` adds up all that has been run."""

    def __init__(self, lowered: Lowered, rows: np.ndarray, options: Options) -> None:
        self._lowered, self._rows, self._series = lowered, rows, Series(vars(options))
        self._runs, self._done, self._notes = len(rows), 0, dict.fromkeys(lowered.circuit.notes)

    @property
    def report(self) -> Report:
        return dataclasses.replace(self._series.report, notes=[*self._series.report.notes, *self._notes])

    def _options(self, name: str = "run") -> Options:
        progress = self._series.options.progress
        shared = (lambda fraction: progress((self._done + fraction) / self._runs)) if progress else None
        return dataclasses.replace(self._series.next_options(self._runs, name), progress=shared)

    def _points(self, rows: Sequence[int]) -> Iterator[Point]:
        progress = self._series.options.progress
        for row in rows:
            yield self._lowered.at(self._rows[row])
            self._done += 1
            if progress:
                progress(self._done / self._runs)

    def expectations(self, observables: Sequence[Observable], asked: np.ndarray, tangents: Tangents) -> Estimates:
        """Each row of ``asked`` has the numbers of the observables to read at that row of parameters."""
        found, blocks = Estimates(np.empty(asked.shape), np.empty(asked.shape)), _blocks(observables, asked)
        self._runs = sum(len(block.runs) for block in blocks)
        for block in blocks:
            experiment = Experiment(self._lowered, [observables[number] for number in block.numbers])
            question, place = experiment.question, np.zeros(len(observables), int)
            place[[*block.numbers]] = range(len(block.numbers))
            runs = [(row, place[asked[row, cells]]) for row, cells in block.runs]
            state = SmallState.if_quicker(
                question.relevant_compact, question.wires, question.strings, self._series.options
            )
            results = self._unplanned(experiment, runs, state) if state else self._planned(experiment, runs, tangents)
            for at, (values, errors) in zip(block.runs, results, strict=True):
                found.values[at], found.errors[at] = values, errors
        return found

    def _unplanned(
        self, experiment: Experiment, runs: list[tuple[int, np.ndarray]], state: SmallState
    ) -> Iterator[tuple[np.ndarray, float]]:
        masks = state.masks(experiment.question.strings)
        with state.held(self._series.options) as report:
            for point, (_, numbers) in zip(self._points([row for row, _ in runs]), runs, strict=True):
                state.evolve(point.values)
                yield experiment.values(state.expectations(masks), numbers), 0.0
        self._series.add(report)

    def _planned(
        self, experiment: Experiment, runs: list[tuple[int, np.ndarray]], tangents: Tangents
    ) -> Iterator[tuple[np.ndarray | float, np.ndarray | float]]:
        lowered, uses = self._lowered, 0
        smooth = len(experiment.observables) == 1 and lowered.circuit.parameters and not lowered.evolutions
        key = (function_of(experiment), self._series.options.tolerance) if smooth else None
        for point, (_, numbers) in zip(self._points([row for row, _ in runs]), runs, strict=True):
            if key in tangents and (near := self._along(tangents[key], experiment, point)):
                yield near
                continue
            request = Request(experiment, point)
            uses = uses or len(runs) * request.calls(self._series.options)
            options = self._options()
            result = solve(request.jobs(options, uses), options)
            self._series.add(result.report)
            values, error = experiment.values(result.value, numbers), _error(result.report)
            if key and np.isfinite(point.sensitivities).all():
                tangents.clear()
                tangents[key] = Tangent(point, values[0], error)
            yield values, error * experiment.shares[numbers]

    def _along(self, tangent: Tangent, experiment: Experiment, point: Point) -> tuple[float, float] | None:
        def gradient(at: Point) -> Gradient:
            found = Request(experiment, at, sloped=True).solve(self._options("gradient"), lambda result: result)
            self._series.add(found.report)
            return found

        if near := tangent.at(experiment, point, gradient):
            self._notes["Some values were a tiny step from the last run's, and were taken from its gradient."] = None
        elif tangent.refusal:
            self._notes[f"Values a tiny step apart differ by rounding, for want of a gradient. {tangent.refusal}"] = (
                None
            )
        return near

    def samples(self, shots: int, seeds: Sequence[int]) -> Iterator[np.ndarray]:
        """For each row, the bits of its shots, as in ``Samples``."""
        lowered, measurements = self._lowered, measurements_of(self._lowered.circuit)
        shots, points = checked_shots(shots, len(measurements)), self._points(range(len(self._rows)))
        wires = [lowered.wires[each.qubit] for each in measurements if each]
        seen = lowered.operations.seen_by([(wire, "Z") for wire in wires])
        if (state := SmallState.if_quicker(seen, wires, (), self._series.options)) is None:
            for point, seed in zip(points, seeds, strict=True):
                drawn = Distribution(lowered, point).sample(shots, dataclasses.replace(self._options(), seed=seed))
                self._series.add(drawn.report)
                yield drawn.bits
            return
        with state.held(self._series.options) as report:
            for point, seed in zip(points, seeds, strict=True):
                state.evolve(point.values)
                outcomes = state.draw(shots, np.random.default_rng(seed))
                bits = np.zeros((shots, len(measurements)), np.int8)
                for column, each in zip(bits.T, measurements, strict=True):
                    if each:
                        column[:] = outcomes >> state.place[lowered.wires[each.qubit]] & 1 ^ each.inverted
                yield bits
        self._series.add(report)
