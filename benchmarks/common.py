"""Timers, a memory watch and sample problems for the benchmarks."""

import contextlib
import re
import statistics
import threading
import time
import types

import networkx as nx
import numpy as np
import psutil

import qtensor_compress as qc
from qtensor_compress import devices
from qtensor_compress.circuits.cones.merging import Cones
from qtensor_compress.circuits.state_job import state_of
from qtensor_compress.planning.search import orders, search
from qtensor_compress.qaoa.ansatz import request


def array_module(gpu):
    if not gpu:
        return np
    import cupy

    return cupy


def describe(gpu):
    found = devices.describe()
    return f"{found['gpu' if gpu else 'cpu']}; NumPy {np.__version__}" + (f", CuPy {found['cupy']}" if gpu else "")


def median_seconds(function, gpu, repeats=9):
    """After one call to warm up. On the GPU by events, which also see any time that the device waits for the host."""
    function()
    times = []
    for _ in range(repeats):
        if gpu:
            cuda = array_module(gpu).cuda
            start, stop = cuda.Event(), cuda.Event()
            start.record()
            function()
            stop.record()
            stop.synchronize()
            times.append(cuda.get_elapsed_time(start, stop) / 1e3)
        else:
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


@contextlib.contextmanager
def watched_memory(gpu):
    """The most that the driver, or the operating system, sees in use beyond the idle process."""
    process, done, seen = psutil.Process(), threading.Event(), types.SimpleNamespace(peak_bytes=0)
    empty_caches = devices.open_device("gpu" if gpu else "cpu").trim_cache
    empty_caches(0)

    def used():
        return -array_module(gpu).cuda.runtime.memGetInfo()[0] if gpu else process.memory_info().rss

    def watch():
        while not done.wait(0.02 if gpu else 0.002):
            seen.peak_bytes = max(seen.peak_bytes, used() - idle)

    idle, thread = used(), threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()
        seen.peak_bytes = max(seen.peak_bytes, used() - idle)
        if gpu:
            # The code of cuBLAS's kernels is loaded on their first use, and is then part of the idle process.
            empty_caches(0)
            seen.peak_bytes -= max(0, used() - idle)


def cubic(vertices, seed=0):
    return qc.qaoa.Problem.maxcut(nx.random_regular_graph(3, vertices, seed))


def state_network(problem, gamma, beta):
    """Arrays, inputs and the qubits' last labels, for the unnormalised QAOA state."""
    asked = request(problem, (gamma, beta), "state")
    state = state_of(asked.experiment.question)
    gates = state.sources.arrays(asked.point.values)
    return [gates[n] for n in state.numbers], list(state.network.inputs), list(state.network.output)


def amplitude_network(problem, gamma, beta, opened=0):
    arrays, inputs, last = state_network(problem, gamma, beta)
    closed = last[opened:]
    return arrays + [np.array([0.5**0.5, 0])] * len(closed), inputs + [(label,) for label in closed], last[:opened]


def cotengra_tree(network, path):
    import cotengra

    inputs, output = (
        [[*map(cotengra.get_symbol, term)] for term in network.inputs],
        map(cotengra.get_symbol, network.output),
    )
    steps = [tuple(node - (node > len(inputs)) for node in pair) for pair in path]
    return cotengra.ContractionTree.from_path(
        inputs, [*output], {x: 2 for term in inputs for x in term}, ssa_path=steps
    )


def state_tensor(bits):
    """A QAOA state at depth 4."""
    return qc.contract(*state_network(cubic(bits), *qc.qaoa.fixed_angles(4)), tolerance=0).value.ravel()


def energy_tensor(bits):
    """The first intermediate of this size in a light cone at depth 5, with its axes in elimination order."""
    asked = request(cubic(100), qc.qaoa.fixed_angles(5), "cones")
    networks, tasks, sources, _ = Cones(asked.experiment.question).merged
    network, gates = networks[0], sources.arrays(asked.point.values)
    order = orders.greedy_elimination(network)
    tree = search.Tree(network, orders.from_elimination(network, order))
    node = next(node for node, labels in enumerate(tree.labels) if len(labels) >= bits)
    labels, leaves, stack = sorted(tree.labels[node], key=order.index), [], [node]
    while stack:
        node = stack.pop()
        if node < tree.leaves:
            leaves.append(node)
        else:
            stack += tree.children(node)
    arrays = [gates[tasks[0].sources[leaf]] for leaf in leaves] + [np.array([1, 0])] * (len(labels) - bits)
    inputs = [network.inputs[leaf] for leaf in leaves] + [(label,) for label in labels[:-bits]]
    return qc.contract(arrays, inputs, labels[-bits:], order, tolerance=0).value.ravel()


def least_bytes(call, *arguments, **options):
    """The memory that the refusal of a tiny budget names."""
    try:
        call(*arguments, memory="512KiB", **options)
    except MemoryError as refusal:
        return int(re.search(r"\((\d+) bytes\)", str(refusal))[1])
    raise SystemExit("The job is too small for this.")
