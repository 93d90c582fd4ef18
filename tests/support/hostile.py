"""Networks that float32 or rounding gets wrong, and their values in NumPy's longest type."""

import itertools

import numpy as np

from tests.support.reference import noise

HADAMARD, CZ = np.array([[1, 1], [1, -1]]) / 2**0.5, np.array([[1, 1], [1, -1]])


def _grouped(array, labels, *groups):
    array = np.asarray(array, np.clongdouble).reshape([2] * len(labels))
    order = [list(labels).index(x) for group in groups for x in group]
    return array.transpose(order).reshape([1 << len(group) for group in groups])


def long_einsum(arrays, inputs, output):
    """One tensor after another, as products of matrices. The type's exponents go to 4,900."""
    last = {label: n for n, term in enumerate(inputs) for label in term} | dict.fromkeys(output, len(inputs))
    value, held = np.ones((), np.clongdouble), []
    for n, (array, term) in enumerate(zip(arrays, inputs, strict=True)):
        kept, summed = ([x for x in term if x in held and (last[x] > n) == stays] for stays in (True, False))
        fresh, rest = [x for x in term if x not in held], [x for x in held if x not in term]
        value = _grouped(array, term, kept, fresh, summed) @ _grouped(value, held, kept, summed, rest)
        labels = kept + fresh + rest
        value = value.reshape([2] * len(labels))
        if ended := tuple(axis for axis, x in enumerate(labels) if last[x] == n):
            value = value.sum(axis=ended)
        held = [x for x in labels if last[x] > n]
    return value.transpose([held.index(x) for x in output])


class Wires:
    """A circuit on |0...0>, as a network in time order."""

    def __init__(self, qubits):
        self.now, self.fresh = list(range(qubits)), itertools.count(qubits)
        self.arrays, self.inputs = [np.array([1, 0])] * qubits, [[q] for q in range(qubits)]

    def diagonal(self, values, *qubits):
        self.arrays.append(values)
        self.inputs.append([self.now[q] for q in qubits])

    def gate(self, matrices, target, *controls):
        """``matrices`` has an axis for each control, then the new value's and the old one's."""
        old, self.now[target] = self.now[target], next(self.fresh)
        self.arrays.append(matrices)
        self.inputs.append([*(self.now[q] for q in controls), self.now[target], old])

    def run(self, steps, backwards=False):
        for values, qubits in steps[::-1] if backwards else steps:
            if values.ndim > len(qubits):
                self.gate(values.conj().swapaxes(-1, -2) if backwards else values, *qubits)
            else:
                self.diagonal(values.conj() if backwards else values, *qubits)

    def closed(self, bits):
        for qubit, bit in bits.items():
            self.diagonal(np.eye(2)[bit], qubit)
        return self.arrays, self.inputs, [label for qubit, label in enumerate(self.now) if qubit not in bits]


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def layers(random, qubits, count, kind):
    steps = []
    for _ in range(count):
        for a, b, c in (random.permutation(qubits)[:3].tolist() for _ in range(qubits * (kind == "classical"))):
            flips = np.array([[np.eye(2)] * 2] * 2)
            flips[random.integers(2), random.integers(2)] = np.eye(2)[::-1]
            steps.append((flips, (a, b, c)))
        if kind != "classical":
            for q in range(qubits):
                steps.append((HADAMARD if kind == "clifford" else np.linalg.qr(noise(random, (2, 2)))[0], (q,)))
            steps += [(CZ, pair) for pair in random.permutation(qubits)[: qubits // 2 * 2].reshape(-1, 2).tolist()]
    return steps


def _closing(random, qubits, bits):
    """``bits``, and 0 for all, half or none of the other qubits."""
    others = [q for q in random.permutation(qubits).tolist() if q not in bits]
    return dict.fromkeys(others[random.choice([0, 0, qubits // 2, qubits]) :], 0) | bits


def boltzmann(random, qubits):
    """A partition function at any temperature, with fields that first suppress spins and then favour them."""
    beta, fields = 10 ** random.uniform(-1, 0.6), random.choice([0, 1, 30, 120]) * random.random(qubits)
    pairs = [pair for pair in itertools.combinations(range(qubits), 2) if random.random() < 0.97]
    couplings = random.choice([-1, -1, 1], len(pairs)) * (1 + 1j * random.choice([0, 0.2]))
    arrays = [np.exp(beta * j * np.array([[1, -1], [-1, 1]])) for j in couplings]
    arrays = [*(np.exp([0, -h]) for h in fields), *arrays, *(np.exp([0, h]) for h in fields)]
    spins = [[q] for q in range(qubits)]
    return arrays, [*spins, *pairs, *spins], list(range(random.choice([0, 0, 3, qubits])))


def late_sector(random, qubits):
    """One value of a few qubits starts far below the rest, and gains a little with each gate until it is the most."""
    wires, marks = Wires(qubits), int(random.integers(1, 4))
    steps = layers(random, qubits - marks, int(random.integers(8, 14)), "random")
    orders, marked = random.uniform(5, 90), range(qubits - marks, qubits)
    weights = np.ones((2,) * marks)
    weights[(1,) * marks] = 10**-orders
    wires.run([*((HADAMARD, (q,)) for q in marked), (weights, marked)])
    gates = sum(len(qubits) == 1 for _, qubits in steps)
    for values, own in steps:
        if len(own) == 1:
            wires.gate(np.multiply.outer(weights ** (-1.05 / gates), values), *own, *marked)
        else:
            wires.diagonal(values, *own)
    return wires.closed(_closing(random, qubits - marks, {}))


def echo(random, qubits):
    """A circuit, a slight turn of one qubit, and the circuit undone. The result is what the turn changed."""
    kind, wires = random.choice(["random", "clifford", "classical"]), Wires(qubits)
    steps, turned = layers(random, qubits, int(random.integers(2, 6)), kind), int(random.integers(qubits))
    angle = random.choice([0, random.uniform(0.1, 1)])
    wires.gate(rotation(angle), turned)
    wires.run(steps)
    wires.gate(rotation(10 ** random.uniform(-11, -2)), int(random.integers(qubits)))
    wires.run(steps, backwards=True)
    wires.gate(rotation(10 ** random.uniform(-11, -2) - angle), turned)
    return wires.closed(_closing(random, qubits, {turned: 1}))


def rare_branch(random, qubits):
    wires, rare = Wires(qubits), qubits - 1
    wires.gate(rotation(10 ** random.uniform(-60, -2)), rare)
    kind = random.choice(["random", "classical"])
    for values, own in layers(random, qubits - 1, int(random.integers(3, 7)), kind):
        wires.run([(values, own)])
        if random.random() < 0.2:
            wires.gate(np.array([np.eye(2), np.eye(2)[::-1]]), own[0], rare)
    return wires.closed({rare: 1})


def near_zero(random, qubits):
    """The difference of two circuits that are nearly the same."""
    wires, which = Wires(qubits), qubits - 1
    wires.gate(HADAMARD, which)
    size = 10 ** random.uniform(-11, -2)
    for values, own in layers(random, qubits - 1, int(random.integers(8, 14)), random.choice(["random", "clifford"])):
        if len(own) == 1 and random.random() < 0.3:
            wires.gate(np.array([values, values @ rotation(size * random.normal())]), *own, which)
        else:
            wires.run([(values, own)])
    wires.gate(HADAMARD, which)
    return wires.closed(_closing(random, qubits, {which: 1}))


def absorbed(random, qubits):
    """Large inputs in which a few great entries cancel exactly, and swallow the small ones on the way."""
    values = 10 ** random.uniform(-11, -2) * random.random(1 << qubits + 2) * (random.random(1 << qubits + 2) < 0.01)
    places = random.choice(values.size, 2 * int(random.integers(1, 4)), replace=False)
    values[places] = (-1) ** np.arange(len(places))
    labels = list(range(qubits + 2))
    arrays = [values.reshape((2,) * len(labels)), np.ones((2,) * len(labels))][: random.integers(1, 3)]
    return arrays, [labels] * len(arrays), []


KINDS = (boltzmann, late_sector, echo, rare_branch, near_zero, absorbed)


def draw(seed, qubits):
    """A network, and options under which to contract it."""
    random = np.random.default_rng(seed)
    network = KINDS[seed % len(KINDS)](random, qubits)
    options = {"tolerance": float(random.choice([1e-2, 1e-3, 1e-3, 1e-5])), "seed": seed}
    return network, options | ({}, {}, {"compress_above": qubits - 5}, {"memory": 12 << qubits + 3})[random.integers(4)]
