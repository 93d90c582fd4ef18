"""The network of the adjoint method: out to the final state, the turn, and back. ``adjoint.py`` explains it."""

import collections
import functools
import itertools
from collections.abc import Hashable, Iterator

import numpy as np

from ...compiler.machine import TABLE_BITS
from ...network.network import CONSTANT, ORDINARY, Labels, Network
from ..bases import COMPUTATIONAL, change
from ..operations import Kind, Source, SourceList, Values
from ..question import Question
from ..state_job import readings_of, state_of
from ..state_network import MOST_WIRES, Tracer, order_key
from .turn import LINK_QUBITS, Turn
from .variances import Term, coherence, companions

_MOST_CHANGED = 3
_PROJECTION = Source.constant(np.array([[1, 1], [1, -1]]) / np.sqrt(2))


def has_round_trip(question: Question) -> bool:
    """A pass can measure only between gates that it applies in place."""
    sources = question.operations.sources
    return len(question.wires) <= MOST_WIRES and all(
        sources[source].kind != Kind.MATRIX
        or (
            len(changed) <= _MOST_CHANGED and len(kept) + 2 * len(changed) <= TABLE_BITS and not sources[source].chained
        )
        for source, kept, changed in question.relevant.members
    )


def _turned(question: Question) -> tuple[Labels, ...]:
    """The wires on which each tensor of the turn has a product of Z. A wide term has a tensor for each wire."""
    terms = (wires for basis in question.bases for wires in basis.wires)
    return tuple(own for wires in terms for own in ([wires] if len(wires) <= LINK_QUBITS else zip(wires)))


class RoundTrip:
    """For the gradient of a question's one observable."""

    def __init__(self, question: Question) -> None:
        self.question, self.state = question, state_of(question, _turned(question))
        state, outward = self.state, self.state.network
        self.readings = readings_of(question, state)
        shift = 1 + max(max(labels) for labels in outward.inputs)
        tracer = Tracer(outward.output, itertools.count(2 * shift))
        self.turn = Turn([*self._bases()], tracer, (1 << len(state.wires)) - 1 in state.symmetries)
        # The way back mirrors the way out, with new labels for all but those that the turn leaves.
        last = dict(zip(state.final, tracer.labels, strict=True))
        inputs, listed = [*outward.inputs, *self.turn.inputs], [*state.sources]
        stops = (*outward.stops, len(outward.inputs), len(inputs))
        #: For each member of the state, the inputs that undo it; and for each place, the one that projects it.
        self._undoing: dict[int, range] = {}
        self._projecting: dict[int, int] = {}
        # For each input of the way back, the source of its conjugate.
        undone: list[Source] = []
        groups: list[int] = []
        #: For each label that the way out lacks, the one there that it flips with.
        images = dict.fromkeys(self.turn.flags, self.turn.reference[0]) if self.turn.reference else {}
        numbers: dict[Hashable, int] = {}
        for number, place in self._reversed():
            if number is None:
                # It has the shape of a mixer, whose new label is summed at once.
                self._projecting[place] = len(inputs)
                inputs.append((next(tracer.spare), last.get(place, place + shift)))
                undone.append(_PROJECTION)
                images[inputs[-1][0]] = place
                groups.append(CONSTANT)
                continue
            span, source = state.spans[number], question.operations.sources[state.members[number].source]
            self._undoing[number] = range(len(inputs), len(inputs) + len(span))
            inputs += [tuple([last.get(x, x + shift) for x in outward.inputs[n]]) for n in span]
            undone += [listed[state.numbers[n]] for n in span]
            unmeasured = CONSTANT if source.kind == Kind.PHASE else ORDINARY
            groups += [numbers.setdefault(source.generator, len(numbers)) if source.varies else unmeasured] * len(span)
        images |= {x + shift: x for term in outward.inputs for x in term if x not in last} if outward.symmetries else {}
        strings = tuple(own.union(x for x, image in images.items() if image in own) for own in outward.symmetries)
        self.network = Network(tuple(inputs), (), True, strings, stops, tuple(groups), forms=outward.forms)
        layers = zip(state.layers, (question.operations.sources[own.source] for own in state.members), strict=True)
        widest = collections.Counter(layer for layer, _ in {(n, own.generator) for n, own in layers if own.varies})
        #: About the most sums that a pass can need. A group of mixers may take four.
        self.slots = min(
            len(numbers) + 4 + 3 * min(16, len(numbers) // 2), max(512, 5 * max(widest.values(), default=0))
        )

        self._sources, links = SourceList(), np.arange(len(self.turn.inputs))
        out = [self._sources[source] for source in listed]
        # A tensor keeps its axes, so its conjugate is its inverse. A wide phase is read as a diagonal of one term.
        undone = [own._replace(kind=Kind.PHASE, order=0) if own.kind == Kind.CHOICE else own for own in undone]
        back = [self._sources[own._replace(conjugate=True)] for own in undone]
        #: For each sign, each input's number among ``arrays``.
        self.numbers = {
            sign: np.concatenate(
                [np.take(out, state.numbers), len(self._sources) + len(links) * (sign < 0) + links, back]
            )
            for sign in (1, -1)
        }
        rotations = [own if own.kind <= Kind.MIXER else Source(Kind.PHASE) for own in undone]
        #: For each input of the way back: the number of its angle, its coefficient, and whether it is a mixer.
        self.angles, self.coefficients = (
            np.array([s.number for s in rotations]),
            np.array([s.coefficient for s in rotations]),
        )
        self.mixers, self.varies = (
            np.array([s.kind == Kind.MIXER for s in rotations]),
            np.array([s.varies for s in rotations]),
        )
        #: Of the phases' coefficients, so that they suit float32.
        self.unit = float(np.abs(self.coefficients[self.varies & ~self.mixers]).max(initial=0)) or 1.0
        #: For each input's cost. After the last comes the scalar one, which measures the norm.
        self.weights = np.concatenate([np.zeros(stops[-1]), self.coefficients / self.unit, [1]])

    def _bases(self) -> Iterator[tuple[list[Term], list]]:
        """From the last, in which the way out ends, back to the circuit's own."""
        state, weights = self.state, self.question.weights[0]
        for basis, following in itertools.pairwise([*reversed(self.question.bases), COMPUTATIONAL]):
            terms = zip(weights[basis.members] * basis.signs, map(state.places, basis.wires), strict=True)
            yield [*terms], [(own, state.places(a), state.places(b)) for own, a, b in change(basis, following)]

    def _reversed(self) -> Iterator[tuple[int | None, int]]:
        """Each member, or ``None`` for a projection, with its place. A layer's changes go with the next's diagonals."""
        state = self.state
        keys: list[tuple[int, int, bool, int | None]] = [(1, place, True, None) for place in range(len(state.wires))]
        for number, (operation, layer) in enumerate(zip(state.members, state.layers, strict=True)):
            _, place, changes = order_key(operation, layer)
            keys.append((1 - changes - layer, place, changes, number))
        return ((number, place) for _, place, _, number in sorted(keys, key=lambda key: key[:3]))

    def _way_back(self) -> Iterator[int]:
        state, count = self.state, len(self.state.wires)
        for place, changes in reversed(state.stretches):
            for number in sorted(changes, key=lambda number: -state.layers[number]):
                for member in (
                    *(n for label in state.replaced[number] for n in state.diagonals[label + count]),
                    number,
                ):
                    yield from self._undoing[member]
            for member in state.diagonals[place]:
                yield from self._undoing[member]
            yield self._projecting[place]

    @functools.cached_property
    def order(self) -> Labels:
        """The inputs, such that the state grows late and shrinks early."""
        return (*self.state.order, *range(*self.network.stops[-2:]), *dict.fromkeys(self._way_back()))

    @functools.cached_property
    def variances(self) -> tuple[dict[int, float], dict[int, float], set[int]]:
        """For each angle that varies, guesses at its generator's variance and at the square of its mean.

        Then the angles whose generator has the strings of the observable, so that its variance is measured.
        """
        phases, mixers = (collections.defaultdict[int, list[Term]](list) for _ in range(2))
        for number, kept, _ in self.state.members:
            if (source := self.question.operations.sources[number]).varies:
                (phases if kept else mixers)[source.number].append((source.coefficient, kept))
        distinct = {tuple(terms) for terms in phases.values()}
        coherences, together = (
            {terms: coherence(terms) for terms in distinct},
            max(map(companions, distinct), default=1),
        )
        variances, means = collections.defaultdict[int, float](float), collections.defaultdict[int, float](float)
        for angle, terms in phases.items():
            variances[angle] += sum(c * c for c, _ in terms) * coherences[tuple(terms)]
        for angle, terms in mixers.items():
            variances[angle] += sum(c * c for c, _ in terms) * min(len(terms), together)
            means[angle] = sum(abs(c) for c, _ in terms) ** 2
        observed = {
            tuple(sorted(self.state.places(wires))) for wires, letters in self.question.strings if "Z" in letters
        }
        alike = {angle for angle, terms in phases.items() if {kept for _, kept in terms} == observed} - mixers.keys()
        return variances, means, alike if len(self.question.bases) == 1 else set()

    def arrays(self, values: Values) -> list[np.ndarray]:
        return [*self._sources.arrays(values), *self.turn.arrays(1), *self.turn.arrays(-1)]

    def centred(self, arrays: list[np.ndarray], mean: float) -> list[np.ndarray]:
        """The same ``arrays``, for a turn by C - ``mean``."""
        return [*arrays[: len(self._sources)], *self.turn.arrays(1, mean), *self.turn.arrays(-1, mean)]


round_trip = functools.lru_cache(maxsize=4)(RoundTrip)
