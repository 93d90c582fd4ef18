"""Gates on several wires take no more room than the state, and neighbours share a table."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress.compiler.machine import CARDS, typical_cpu
from qtensor_compress.compiler.steps import Apply
from tests.support.states import brickwork, contraction_of, state_network, unitary

RANDOM = np.random.default_rng(0)
pytestmark = pytest.mark.parametrize("machine", [CARDS["h100"], typical_cpu("", 8, 0)], ids=["gpu", "cpu"])


def passes(qubits, gates, machine):
    return contraction_of(state_network(qubits, gates)[0], machine, segment_bits=28).schedule.steps


def width(steps):
    return max(len(step.local) + len(step.outer) for step in steps)


@pytest.mark.parametrize("wires", [2, 3])
def test_a_brickwork_takes_about_the_passes_of_one_with_cz(machine, wires):
    steps = passes(32, brickwork(RANDOM, 32, 24, wires), machine)
    with_cz = [
        gate
        for _, pair in brickwork(RANDOM, 32, 24, 2)
        for gate in [(np.array([1, 1, 1, -1]), pair), *((unitary(RANDOM, 1), [qubit]) for qubit in pair)]
    ]
    assert width(steps) == 32
    assert len(steps) <= 1.5 * (wires - 1) * len(passes(32, with_cz, machine))


def test_with_one_gate_wire_a_schedule_is_that_of_plan_format_1(machine):
    steps = passes(32, brickwork(RANDOM, 32, 24, 2), dataclasses.replace(machine, gate_wires=1))
    assert (len(steps), width(steps)) == ({"gpu": 94, "cpu": 96}[machine.kind], 33)


def test_gates_on_one_wire_cost_nothing_beside_wider_ones(machine):
    plain = brickwork(RANDOM, 20, 12, 2)
    dressed = [g for gate in plain for g in [gate, *((unitary(RANDOM, 1), [q]) for q in gate[1] * 2)]]
    steps = passes(20, dressed, machine)
    assert sum(isinstance(op, Apply) for step in steps for op in step.operations) < 0.3 * len(dressed)
