"""Runs a tape (see ``planning/tape.py``): a scalar, and its derivative by every element of every input."""

from collections.abc import Mapping

import numpy as np

from ..codec import simd
from ..codec.views import scrambled
from ..devices import compiling
from ..planning.tape import Pair, Tape
from ..storage.store import Tensor
from . import results
from .engine import Engine
from .host.inputs import Inputs
from .host.small import HostRun


@simd.kernel
def _forward(
    steps: np.ndarray, moves: np.ndarray, offsets: np.ndarray, start: int, stop: int, values: np.ndarray
) -> None:
    """Makes nodes ``start`` to ``stop``. Indices are unsigned, which spares the test for negative ones."""
    for node in range(start, stop):
        left, right, bits, summed, first = steps[node - (len(offsets) - len(steps))]
        a, b, counter = offsets[left], offsets[right], 0
        for out in range(offsets[node], offsets[node] + (1 << bits)):
            total = 0j
            for _ in range(1 << summed):
                total += values[np.uint64(a)] * values[np.uint64(b)]
                counter += 1
                move = np.uint64(first + simd.trailing_zeros(counter))
                a, b = a + moves[move, 0], b + moves[move, 1]
            values[np.uint64(out)] = total


@simd.kernel
def _backward(
    steps: np.ndarray,
    moves: np.ndarray,
    offsets: np.ndarray,
    start: int,
    stop: int,
    values: np.ndarray,
    adjoints: np.ndarray,
) -> None:
    for node in range(stop - 1, start - 1, -1):
        left, right, bits, summed, first = steps[node - (len(offsets) - len(steps))]
        a, b, counter = offsets[left], offsets[right], 0
        for out in range(offsets[node], offsets[node] + (1 << bits)):
            adjoint = adjoints[np.uint64(out)]
            for _ in range(1 << summed):
                adjoints[np.uint64(a)] += adjoint * values[np.uint64(b)]
                adjoints[np.uint64(b)] += adjoint * values[np.uint64(a)]
                counter += 1
                move = np.uint64(first + simd.trailing_zeros(counter))
                a, b = a + moves[move, 0], b + moves[move, 1]


class _Side:
    """The values, or the adjoints, of all nodes."""

    def __init__(self, tape: Tape, offsets: np.ndarray) -> None:
        self.tape, self.offsets = tape, offsets
        self.small = np.zeros(tape.size, np.complex128)
        self.large: dict[int, Tensor] = {}

    def view(self, node: int) -> np.ndarray:
        strides = [16 * stride for stride in map(self.tape.strides(node).__getitem__, self.tape.labels(node))]
        return np.ndarray((2,) * len(strides), np.complex128, self.small, 16 * self.offsets[node], strides)

    def operand(self, node: int) -> Tensor | np.ndarray:
        return self.large[node] if self.tape.large[node] else self.view(node)

    def fill(self, node: int, engine: Engine, pair: Pair, operands: list[Tensor | np.ndarray], seed: int) -> None:
        given = {-1 - n: operand for n, operand in enumerate(operands) if isinstance(operand, Tensor)}
        inputs = Inputs([np.ones(1) if isinstance(operand, Tensor) else operand for operand in operands], pair.uploaded)
        host, trace, engine.contraction = HostRun(pair, inputs, np.arange(2), {}), engine.tally.trace, pair
        tensor = engine.contract(host, seed, lambda _: None, given=given, borrowed=given.values())
        engine.tally.trace = trace + engine.tally.trace
        if pair.keep:
            self.large[node] = tensor
        else:
            view = self.view(node)
            view[...] = results.dense(engine, tensor).reshape(view.shape)
            engine.store.destroy(tensor)

    def drop(self, node: int, engine: Engine) -> None:
        if node in self.large:
            engine.store.destroy(self.large.pop(node))


def reverse(
    tape: Tape, leaves: np.ndarray, fixed: Mapping[int, int], engine: Engine | None, seed: int
) -> tuple[complex, np.ndarray]:
    """One slice. ``leaves`` holds the inputs end to end, and so do the derivatives. Only pairs need the ``engine``."""
    tree, offsets = tape.tree, tape.offsets.copy()
    for leaf, label, stride in tape.sliced_strides:
        offsets[leaf] += stride * fixed[label]
    values, adjoints, code = _Side(tape, offsets), _Side(tape, offsets), (*tape.code, offsets)
    values.small[: len(leaves)], values.small[len(leaves)], adjoints.small[-1] = leaves, 1, 1
    start = tree.leaves
    if engine is not None:
        engine.tally.trace = []
    for node in tape.device_steps:
        assert engine is not None
        compiling.call(_forward, *code, start, node, values.small)
        operands = [values.operand(child) for child in tree.children(node)]
        values.fill(node, engine, tape.pairs[node].forward, operands, scrambled(seed, node, 0))
        start = node + 1
    stop = tree.root + 1
    compiling.call(_forward, *code, start, stop, values.small)
    for node in reversed(tape.device_steps):
        assert engine is not None
        compiling.call(_backward, *code, node + 1, stop, values.small, adjoints.small)
        children, stop = tree.children(node), node
        for child, sibling, pair in zip(children, children[::-1], tape.pairs[node].backward, strict=True):
            operands = [adjoints.operand(node), values.operand(sibling)]
            adjoints.fill(child, engine, pair, operands, scrambled(seed, child, 1))
            values.drop(sibling, engine)
        adjoints.drop(node, engine)
    compiling.call(_backward, *code, tree.leaves, stop, values.small, adjoints.small)
    return complex(values.small[-1]), adjoints.small[: len(leaves)].copy()
