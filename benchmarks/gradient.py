"""The cost of a gradient, in energies. The goal is 5 or less; docs/benchmarks.md has the recorded figures.

python -m benchmarks.gradient [--backend cupy] [--threads N] [--large]
"""

import argparse
import time

import networkx as nx
import numpy as np

from qtensor_compress import qaoa
from qtensor_compress.devices import open_device
from qtensor_compress.options import Options
from qtensor_compress.units import format_bytes

# Name, degree and vertices of a random regular graph, depth, and options.
SMALL = [
    ("shallow cones", 3, 100, 3, {"route": "cones"}),
    ("wide cones", 3, 200, 4, {"route": "cones"}),
    ("a cone that spans the graph", 17, 18, 2, {"route": "cones"}),
    ("such a cone, sliced", 21, 22, 2, {"route": "cones", "memory": "8MiB"}),
    ("such a cone, sliced, with no tolerance", 19, 20, 2, {"route": "cones", "memory": "3MiB", "tolerance": 0}),
    ("such a cone, compressed", 19, 20, 2, {"route": "cones", "compress_above": 16}),
    ("deep state", 3, 22, 8, {"route": "state"}),
    ("deep state, compressed", 3, 22, 8, {"route": "state", "compress_above": 18}),
    ("deep state, no room to keep it", 3, 22, 8, {"route": "state", "memory": "40MiB"}),
    ("state over the budget", 3, 24, 8, {"route": "state", "memory": "64MiB"}),
    ("state over the budget, no room to keep it", 3, 24, 8, {"route": "state", "memory": "32MiB"}),
]
LARGE = [
    ("shallow cones", 3, 1000, 3, {"route": "cones"}),
    ("wide cones", 3, 60, 4, {"route": "cones"}),
    ("a cone that spans the graph", 25, 26, 2, {"route": "cones"}),
    ("such a cone, sliced", 29, 30, 2, {"route": "cones", "memory": "2GiB"}),
    ("such a cone, sliced, with no tolerance", 19, 20, 2, {"route": "cones", "memory": "3MiB", "tolerance": 0}),
    ("such a cone, compressed", 25, 26, 2, {"route": "cones", "compress_above": 22}),
    ("deep state", 3, 30, 8, {"route": "state"}),
    ("deep state, compressed", 3, 30, 8, {"route": "state", "compress_above": 26}),
    ("deep state, no room to keep it", 3, 30, 8, {"route": "state", "memory": "10GiB"}),
    ("state over the budget", 3, 32, 8, {"route": "state", "memory": "15GiB"}),
    ("state over the budget, no room to keep it", 3, 32, 8, {"route": "state", "memory": "7GiB"}),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="sizes for a GPU")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    arguments = parser.parse_args()
    device = open_device(Options(backend=arguments.backend).device, threads=arguments.threads)
    print(f"{device.model}; graph seed 1; fixed angles; best of {arguments.repeats} whole calls after a first")
    print("| case | degree | vertices | p | energy, s | gradient, s | ratio | energy's peak | gradient's peak |")
    print("|---" * 9 + "|")
    for name, degree, vertices, depth, own in LARGE if arguments.large else SMALL:
        if arguments.only not in name:
            continue
        job = (qaoa.Problem.maxcut(nx.random_regular_graph(degree, vertices, seed=1)), *qaoa.fixed_angles(depth))
        backend = arguments.backend + "_compressed" * ("compress_above" in own or "over the budget" in name)
        options = {"backend": backend, "threads": arguments.threads, "memory": "32GiB" if arguments.large else "2GiB"}
        seconds, peaks = np.empty((1 + arguments.repeats, 2)), {}
        # The two take turns, so that a busy machine slows both alike.
        for repeat, which in np.ndindex(seconds.shape):
            start = time.perf_counter()
            peaks[which] = (qaoa.energy, qaoa.gradient)[which](*job, **options | own).report.peak_bytes
            seconds[repeat, which] = time.perf_counter() - start
        energy, gradient = seconds[1:].min(axis=0)
        cells = [name, degree, vertices, depth, f"{energy:.3g}", f"{gradient:.3g}", f"{gradient / energy:.1f}"]
        print("|", " | ".join(map(str, [*cells, *map(format_bytes, peaks.values())])), "|", flush=True)


if __name__ == "__main__":
    main()
