"""Mixed jobs in a loop, each checked against its first result, with the memory in use after every round."""

import argparse
import concurrent.futures
import contextlib
import gc
import time

import numpy as np
import psutil

import qtensor_compress as qc
from benchmarks import common
from benchmarks.primitives import chain, su2
from qtensor_compress.qiskit import Estimator, Sampler
from qtensor_compress.storage import ledger


def interrupt(fraction):
    if fraction > 0.5:
        raise KeyboardInterrupt


def jobs(gpu):
    name, qubits, angles = "cupy" if gpu else "numpy", 28 if gpu else 26, qc.qaoa.fixed_angles(4)
    problem, sparse, state_bytes = common.cubic(qubits), common.cubic(60), 4 << qubits
    lossy = {"backend": f"{name}_compressed", "compress_above": qubits - 6}
    batch = common.amplitude_network(common.cubic(qubits - 6), *angles, 6)
    values = common.array_module(gpu).asarray(common.state_tensor(qubits - 4))

    def interrupted():
        with contextlib.suppress(KeyboardInterrupt):
            return qc.qaoa.energy(problem, *angles, route="state", progress=interrupt, **lossy).value
        return 0

    def side_by_side():
        futures = [qc.qaoa.energy(problem, *angles, route="state", wait=False, **lossy) for _ in range(3)]
        return [future.result().value for future in futures]

    def cancelled():
        job = Estimator(**lossy).run([(ansatz, heisenberg, rows)])
        job.cancel()
        with contextlib.suppress(concurrent.futures.CancelledError):
            job.result()
        return 0

    def evolved():
        state = qc.simulate(ansatz, rows[0], backend=lossy["backend"], compress_above=qubits - 10, tolerance=0.02)
        return state.evolve(ansatz, rows[1]).expectation(heisenberg).value

    def estimated(circuit, observable, sets):
        return Estimator(backend=name).run([(circuit, observable, sets)]).result()[0].data.evs

    def sampled():
        pub = ansatz.measure_all(inplace=False), rows[0]
        return Sampler(seed=0, backend=name).run([pub]).result()[0].data.meas.array

    (ansatz, rows), heisenberg, (small, sets) = su2(qubits - 6, 2), chain(qubits - 6), su2(8, 100)
    labs, ring = qc.qaoa.Problem.labs(qubits - 2), [(n, (n + 1) % (qubits - 6)) for n in range(qubits - 6)]
    constrained = {"mixer": qc.qaoa.xy_mixer(ring), "initial": qc.qaoa.dicke(qubits // 3), "backend": name}
    spilling = {"memory": state_bytes * 3 // 4, "host_memory": 2 * state_bytes, "route": "state"}
    return {
        "dense": lambda: qc.qaoa.energy(problem, *angles, route="state", backend=name).value,
        "compressed": lambda: qc.qaoa.energy(problem, *angles, route="state", **lossy).value,
        "spilled": lambda: qc.qaoa.energy(problem, *angles, backend=name, **spilling).value,
        "cones": lambda: qc.qaoa.energy(sparse, *qc.qaoa.fixed_angles(3), backend=name).value,
        "gradient": lambda: qc.qaoa.gradient(problem, *angles, route="state", **lossy).d_gamma,
        "samples": lambda: qc.qaoa.sample(problem, *angles, 1000, tolerance=0.02, **lossy).costs,
        "sliced batch": lambda: qc.contract(*batch, backend=name, memory=state_bytes // 32).value.tolist(),
        "codec": lambda: qc.decompress(qc.compress(values, rel_error=1e-4, wait=False))[::4099].tolist(),
        "distribution": lambda: qc.qaoa.distribution(labs, [0.01, 0.02], [-0.3, -0.2], **lossy).probabilities,
        "constrained": lambda: qc.qaoa.energy(common.cubic(qubits - 6), *angles, route="state", **constrained).value,
        "any gradient": lambda: qc.gradient(ansatz, heisenberg, rows[0], route="state", backend=name).derivatives,
        "kept state": evolved,
        "estimator": lambda: estimated(ansatz, heisenberg, [rows[0], rows[0] + 1e-8]),
        "small sweep": lambda: estimated(small, chain(8), sets),
        "sampler": sampled,
        "cancelled": cancelled,
        "interrupted": interrupted,
        "side by side": side_by_side,
    }


def used_mib(gpu):
    gc.collect()
    host = psutil.Process().memory_info().rss / 2**20
    if not gpu:
        return host, 0.0
    cupy = common.array_module(gpu)
    cupy.get_default_memory_pool().free_all_blocks()
    free, total = cupy.cuda.runtime.memGetInfo()
    return host, (total - free) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    print(common.describe(options.gpu))
    mixed, used, start = jobs(options.gpu), [], time.perf_counter()
    for job in mixed.values():  # compiles, and measures the rates that later plans depend on
        job()
    first = {name: job() for name, job in mixed.items()}
    while not used or time.perf_counter() - start < options.seconds:
        for name, job in mixed.items():
            assert np.array_equal(job(), first[name]), f"{name} changed in round {len(used)}"
        used.append(used_mib(options.gpu))
        assert not ledger.held(), ledger.held()
    print(f"{len(used)} rounds of {len(mixed)} jobs in {time.perf_counter() - start:.0f} s, each result as the first")
    for place, series in zip(("host", "device")[: 1 + options.gpu], np.array(used).T, strict=False):
        print(f"{place}, MiB in use:", *(f"{series[n]:.0f}" for n in np.linspace(0, len(used) - 1, 8, dtype=int)))


if __name__ == "__main__":
    main()
