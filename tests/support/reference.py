"""Plain NumPy readings of the format and of QAOA, and random networks, to check the product against."""

import functools
import hashlib
import math
import pickle
import struct

import numpy as np


def remembered(function):
    """For a slow reference that several kernels or options are held to. Each caller gets a copy."""
    known = {}

    @functools.wraps(function)
    def remembering(*arguments):
        key = hashlib.sha256(pickle.dumps(arguments)).digest()
        if key not in known:
            known[key] = function(*arguments)
            if len(known) > 40:
                del known[next(iter(known))]
        return known[key].copy()

    return remembering


def coded_blocks(row, words):
    """The integers of a coded tile's blocks, and the words that they take."""
    lengths = [sum(int(row[2 + j] >> block & 1) << j for j in range(6)) for block in range(32)]
    count, blocks = -(-sum(lengths) // 8), []
    bits = "".join(f"{word:032b}"[::-1] for word in words[:count])
    for nibbles in lengths:
        own, bits, planes = bits[: 4 * nibbles], bits[4 * nibbles :], max(0, (nibbles - 13) // 8)
        symbols = [len(zeros) for zeros in own[32 * planes :].split("1")[:-1]] if nibbles else [0] * 32
        for j in range(planes):
            symbols = [2 * symbol + int(bit) for symbol, bit in zip(symbols, own[32 * j : 32 * j + 32], strict=True)]
        blocks.append([(symbol + 1) // 2 * (-1) ** symbol for symbol in symbols])
    return np.array(blocks), count


def read_saved_array(content):
    """Follows docs/format.md, one bit at a time."""
    _, _, rank, step, _, _, _ = struct.unpack_from("<8sIIdddQ", content)
    shape = struct.unpack_from(f"<{rank}Q", content, 48)
    words = np.frombuffer(content[48 + 8 * rank : -32], "<u4")
    tiles = -(-math.prod(shape) // 512)
    at, blocks, bit = 8 * tiles, [], np.arange(32, dtype=np.uint32)
    for row in words[: 8 * tiles].reshape(-1, 8):
        if row[1] >> 31 and not row[5] & row[6] & row[7]:
            integers, count = coded_blocks(row, words[at:])
            blocks.extend((integers.astype(np.float32) * np.float32(step)).reshape(32, 2, 16).swapaxes(1, 2))
            at += count
            continue
        for block in range(32):
            width, exact = sum(int(row[2 + j] >> block & 1) << j for j in range(5)), row[7] >> block & 1
            if width == 24:
                parts = np.repeat(row[:2], 16).view(np.float32)
            elif exact and width == 2:
                parts, at = np.repeat(words[at : at + 2], 16).view(np.float32), at + 2
            else:
                count = 32 if exact else width
                integers = sum(
                    ((words[at + j] >> bit & 1).astype(np.int64) << j for j in range(count)), np.zeros(32, int)
                )
                at += count
                if exact:
                    parts = integers.astype(np.uint32).view(np.float32)
                else:
                    integers -= 2 * (integers & (1 << width >> 1))
                    unit = 2.0 ** math.floor(math.log2(0.9 * step)) if width > 16 else step
                    parts = integers.astype(np.float32) * np.float32(unit)
            blocks.append(parts.reshape(2, 16).T)
    return np.array(blocks, np.float32).reshape(-1).view(np.complex64)[: math.prod(shape)].reshape(shape)


def qaoa_energy(problem, gamma, beta):
    n = problem.qubits
    cost = np.full((2,) * n, problem.constant)
    for coefficient, qubits in problem.terms:
        cost += coefficient * math.prod(
            np.array([1, -1]).reshape([2 if q == a else 1 for a in range(n)]) for q in qubits
        )
    state = np.full(2**n, 2 ** (-n / 2), complex)
    for g, b in zip(gamma, beta, strict=True):
        state *= np.exp(-1j * g * cost.ravel())
        for qubit in range(n):
            pairs = state.reshape(2**qubit, 2, -1)
            state = (np.cos(b) * pairs - 1j * np.sin(b) * pairs[:, ::-1]).ravel()
    return float(np.abs(state) ** 2 @ cost.ravel())


def noise(random, shape):
    return random.normal(size=shape) + 1j * random.normal(size=shape)


def random_network(seed, bits):
    """A few tensors of up to ``bits`` labels among many small ones, with shared, open and odd-sized labels."""
    random = np.random.default_rng(seed)
    count = bits + int(random.integers(1, 5))
    sizes = [int(size) for size in random.choice([2] * 18 + [1, 3], count)]
    ranks = [
        *random.integers(bits - 6, bits + 1, random.integers(0, 4)),
        *random.integers(1, 6, random.integers(8, 30)),
    ]
    inputs = [random.choice(count, min(rank, count), replace=False).tolist() for rank in ranks]
    present = sorted({label for term in inputs for label in term})
    output = random.permutation(present)[: random.choice([0, 2, 7, bits - 2])].tolist()
    return [noise(random, [sizes[label] for label in term]) for term in inputs], inputs, output


def random_circuit(seed, qubits, layers, opened):
    """Random one-qubit, diagonal and dense two-qubit gates, in time order."""
    random = np.random.default_rng(seed)
    wires, arrays, inputs = [(q, 0) for q in range(qubits)], [], []
    for _ in range(layers):
        for pair in random.permutation(qubits)[: qubits // 2 * 2].reshape(-1, 2).tolist():
            old = [wires[q] for q in pair]
            for q in pair:
                wires[q] = (q, wires[q][1] + 1)
            new = [wires[q] for q in pair]
            terms = [new + old] if random.random() < 0.3 else [old, [new[0], old[0]], [new[1], old[1]]]
            for term in terms:
                unitary = np.linalg.qr(noise(random, (2 ** (len(term) // 2),) * 2))[0]
                arrays.append(
                    np.exp(1j * noise(random, (2, 2)).real) if term is old else unitary.reshape((2,) * len(term))
                )
                inputs.append(term)
    return arrays, inputs, wires[:opened]


@remembered
def einsum(arrays, inputs, output):
    """In complex128, one tensor after another."""
    last = {label: n for n, term in enumerate(inputs) for label in term} | dict.fromkeys(output, len(inputs))
    value, held = np.ones((), complex), []
    for n, (array, term) in enumerate(zip(arrays, inputs, strict=True)):
        number = {label: i for i, label in enumerate(dict.fromkeys([*held, *term]))}
        kept = [label for label in number if last[label] > n] if n + 1 < len(inputs) else list(output)
        value = np.einsum(
            value, [number[x] for x in held], array, [number[x] for x in term], [number[x] for x in kept], optimize=True
        )
        held = kept
    return value


def relative_error(value, exact):
    return np.linalg.norm(value - exact) / np.linalg.norm(exact)
