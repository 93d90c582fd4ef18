"""Samples how well a network's large tensors will compress, by contracting one thin slice of its tree in NumPy.

Labels are fixed until every tensor is small, which leaves a circuit on a few qubits that the others steer. Blocks of
uneven size, and blocks of zeros, take fewer bits than Gaussian noise. The slice lacks whatever unevenness lies along
the fixed labels, so it tends to promise too little.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..codec.format import BLOCK_BITS
from ..network.network import Diagonal, Labels
from ..network.tree import Tree
from ..planning.cost.sizes import GAUSSIAN_TOP
from ..planning.search.search import labels_to_slice

SLICE_BITS, _LEAST_BITS = 12, 8
#: The peak is set by tensors within this many powers of two of the largest. Of those, the worst is counted on.
_LARGE_BITS, _MOST_TENSORS = 2, 12
_TRIES, _LAYOUTS = 3, 4
_TRUSTED_SHARE = 0.8
#: The error of one tensor, as a share of that of all.
_ERROR_SHARE = 0.3
_MOST_STEERED = 2000  # pairs after a state is large

_Tensor = tuple[np.ndarray, Labels]


def tail_bits(arrays: Sequence[np.ndarray], error: float, tree: Tree) -> float:
    """The bits that each part is expected to save. It is 0 where the sample shows nothing, as when it is all zeros."""
    if tree.width < _LEAST_BITS or not error:
        return 0.0
    fixed = labels_to_slice(tree, SLICE_BITS, outputs_too=True) or ()
    large = [
        node
        for node, labels in enumerate(tree.labels)
        if node >= tree.leaves and len(labels) >= tree.width - _LARGE_BITS and len(labels - {*fixed}) >= _LEAST_BITS
    ]
    wanted, random = set(large[:: 1 + len(large) // _MOST_TENSORS]), np.random.default_rng(0)
    # Sparse circuits leave most slices empty, but seldom the one of zeros.
    for chance in np.linspace(0.5, 0, _TRIES) if wanted else ():
        values = {label: int(random.random() < chance) for label in fixed}
        savings = [_saving(sample, _ERROR_SHARE * error, random) for sample in _samples(arrays, tree, values, wanted)]
        if len(savings) == len(wanted):
            return _TRUSTED_SHARE * max(0.0, min(savings))
    return 0.0


def steered_tail_bits(arrays: Sequence[np.ndarray], noise: float, tree: Tree, steering: Mapping[int, int]) -> float:
    """The same for a state, which absorbs ``arrays`` first. ``steering`` gives the wire of each label to be fixed.

    Each wire adds its share to a state's unevenness, so the saving of a few is scaled up to all of them.
    """
    nodes = range(tree.leaves, min(tree.root + 1, tree.leaves + len(arrays) - 1))
    width, random = max(len(tree.labels[node]) for node in nodes), np.random.default_rng(0)
    large = [node for node in nodes if len(tree.labels[node]) >= width - 1][:_MOST_STEERED]
    bits = random.integers(2, size=1 + max(steering.values(), default=0)).tolist()
    values = {label: bits[wire] for label, wire in steering.items()}
    # What lies on fixed labels alone is a factor, which may be zero.
    inputs = tree.network.inputs
    arrays = [np.ones(a.shape) if values.keys() >= {*inputs[n]} else a for n, a in enumerate(arrays)]
    wanted = set(large[len(large) // 3 :: 1 + len(large) // 6])
    samples = [sample for sample in _samples(arrays, tree, values, wanted) if sample.ndim >= _LEAST_BITS]
    savings = [_saving(x, 0.0, random, noise) * (width - BLOCK_BITS) / (x.ndim - BLOCK_BITS) for x in samples]
    return _TRUSTED_SHARE * max(0.0, min(savings)) if len(savings) == len(wanted) else 0.0


def _samples(
    arrays: Sequence[np.ndarray], tree: Tree, values: Mapping[int, int], wanted: set[int]
) -> Iterator[np.ndarray]:
    """The slices of the ``wanted`` nodes. They end early at a tensor that is zero or not finite."""
    made: dict[int, _Tensor] = {}

    def take(node: int) -> _Tensor:
        if node >= tree.leaves:
            return made.pop(node)
        if node == tree.leaves - 1:
            return np.ones(()), ()
        labels = tree.network.inputs[node]
        if diagonal := tree.network.diagonal_of.get(node):
            part = _diagonal_slice(diagonal, arrays[node], labels, values)
        else:
            part = arrays[node][(*(values.get(label, slice(None)) for label in labels), ...)]
        return np.asarray(part, complex), tuple(label for label in labels if label not in values)

    for node in range(tree.leaves, max(wanted) + 1):
        left, right = map(take, tree.children(node))
        with np.errstate(all="ignore"):
            array, labels = _product(left, right, tree.labels[node])
            top = np.abs(array).max()
        if not 1e-300 < top < math.inf:
            return
        made[node] = array / top, labels
        if node in wanted:
            yield made[node][0]


def _diagonal_slice(diagonal: Diagonal, phases: np.ndarray, labels: Labels, values: Mapping[int, int]) -> np.ndarray:
    """By a Walsh-Hadamard transform, as in a pass."""
    free = [label for label in reversed(labels) if label not in values]
    signs = 1 - 2 * (diagonal.moved([values.get(label, 0) for label in labels]) & 1)
    inside = diagonal.moved([0 if label in values else 1 << free.index(label) for label in labels])
    angles = np.bincount(inside, signs * np.angle(phases), 1 << len(free))
    for _ in free:
        angles = np.concatenate([angles[::2] + angles[1::2], angles[::2] - angles[1::2]])
    return np.exp(1j * angles).reshape((2,) * len(free))


def _product(left: _Tensor, right: _Tensor, kept: frozenset[int]) -> _Tensor:
    shared = [label for label in left[1] if label in right[1]]
    batch, summed = [x for x in shared if x in kept], [x for x in shared if x not in kept]

    def matrices(array: np.ndarray, labels: Labels) -> tuple[np.ndarray, list[int]]:
        own = [label for label in labels if label in kept and label not in shared]
        alone = [label for label in labels if label not in kept and label not in shared]
        array = array.transpose([labels.index(label) for label in (*batch, *own, *summed, *alone)])
        return array.reshape(1 << len(batch), 1 << len(own), 1 << len(summed), -1).sum(axis=3), own

    (first, rows), (second, columns) = matrices(*left), matrices(*right)
    labels = (*batch, *rows, *columns)
    return (first @ second.swapaxes(1, 2)).reshape((2,) * len(labels)), labels


def _saving(sample: np.ndarray, error: float, random: np.random.Generator, noise: float = 0.0) -> float:
    """The layout is not chosen yet, so blocks are cut in a few ways. Even ``noise`` fills small ones up."""
    parts = np.maximum(np.abs(sample.real), np.abs(sample.imag)) / math.sqrt(np.mean(np.abs(sample) ** 2) / 2)
    layouts = [parts.transpose(random.permutation(parts.ndim)).reshape(-1, 1 << BLOCK_BITS) for _ in range(_LAYOUTS)]
    step, tops = math.sqrt(6) * error or 1e-3, np.hypot(np.concatenate(layouts).max(axis=1), GAUSSIAN_TOP * noise**0.5)
    top = step * np.expm1(np.log1p(tops / step).mean())
    return math.log2(GAUSSIAN_TOP / top)
