import json

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc

HEAWOOD = "\n".join(nx.generate_edgelist(nx.heawood_graph()))
CIRCUIT = "3\n0 h 0\n0 x 2\n1 cnot 0 1\n2 s 1\n"
BATCH = np.array([[1, 0], [0, 1j]]) / 2**0.5
PROMISED_KEYS = set(
    "value error_estimate device seconds plan_seconds compile_seconds estimate_seconds total_seconds spilled_bytes "  # noqa: SIM905
    "resumed_parts peak_bytes predicted_peak_bytes dense_peak_bytes compressed_tensors ratio slices".split()
)


def test_energy_prints_the_promised_json(cli):
    printed = cli("energy graph --p 1 --backend numpy --terms --json", graph=HEAWOOD).json
    assert printed.keys() >= PROMISED_KEYS
    assert printed["value"] / 21 == pytest.approx(0.69245009, abs=1e-5)
    assert printed["terms"][0] == {"labels": [0, 1], "value": pytest.approx(0.69245009, abs=1e-5)}


def test_sample_graph_needs_no_file(cli):
    assert "22 qubits, 33 terms, p = 1" in cli("energy sample:cubic22 --p 1 --backend numpy").out


def test_angles_come_from_the_file_unless_given(cli):
    terms = json.dumps({"terms": [[1, [0, 1]]], "gamma": [-0.4], "beta": [0.3]})
    swing = np.sin(4 * 0.3) * np.sin(0.4) / 2
    assert cli("energy terms --json", terms=terms).json["value"] == pytest.approx(0.5 + swing, abs=1e-5)
    assert cli("energy terms --gamma -0.4 --beta 0.3 --json").json["value"] == pytest.approx(0.5 - swing, abs=1e-5)


def test_labels_stay_plain_text(cli):
    out = cli("energy graph --p 1 --terms", graph="[bold]a[/bold],b\x1bc,1\nb\x1bc,:smile:,2\n").out
    assert "'[bold]a[/bold]' 'b\\x1bc'" in out and ":smile:" in out and "\x1b" not in out
    assert "3-regular" in out


@pytest.mark.parametrize("job", ["energy graph --p 1", "amplitude circuit --open 0,1"])
def test_saved_plan_gives_the_same_value(cli, job):
    planned = cli(f"{job} --backend numpy --plan-only --save-plan plan --json", graph=HEAWOOD, circuit=CIRCUIT).json
    assert "value" not in planned
    assert cli(f"{job} --backend numpy --plan-only").out.strip()
    values = [cli(f"{job} --backend numpy {flag} --json").json["value"] for flag in ("--plan plan", "")]
    assert np.allclose(*values)


def test_amplitudes_are_pairs_with_qubit_zero_leftmost(cli):
    printed = cli("amplitude circuit --bits 111 --json", circuit=CIRCUIT).json
    assert printed.keys() >= PROMISED_KEYS
    assert np.allclose(printed["value"], [[0, 2**-0.5]])
    assert np.allclose(cli("amplitude circuit --open 0,2 --json").json["value"], [[0, 0], [2**-0.5, 0], [0, 0], [0, 0]])
    assert "probability  0.5" in cli("amplitude circuit --bits 001").out


def test_batch_is_saved_dense_or_compressed(cli):
    assert "batch.npy" in cli("amplitude circuit --bits 1 --open 0-1 --out batch.npy", circuit=CIRCUIT).out
    assert np.allclose(np.load("batch.npy"), BATCH)
    assert (
        cli("amplitude circuit --bits 1 --open 0-1 --out batch --backend numpy_compressed --json").json["value"] is None
    )
    assert np.allclose(qc.decompress(qc.load("batch")), BATCH, atol=3e-3)


def test_info_names_what_was_found(cli):
    assert "QTensor" in cli("info --json").json
    assert "cupy" in cli("info").out.lower()


@pytest.mark.parametrize("command", ["energy", "sample", "optimize --max-evaluations 1"])
def test_columns_and_repeats_reach_the_reader(cli, command):
    rest = "--gamma 0.3 --beta 0.4 --backend numpy --json"
    files = {"calls": "when,from,to\n5,1,2\n6,2,3\n7,1,2\n", "clean": "1 2 2\n2 3 1\n"}
    assert "--columns from,to " in cli(f"{command} calls {rest}", **files).err
    assert "--repeats sum" in cli(f"{command} calls --columns from,to {rest}").err
    value = cli(f"{command} calls --columns from,3 --repeats sum {rest}").json["value"]
    assert value == cli(f"{command} clean {rest}").json["value"]


def test_a_qubo_list_gives_the_energy_of_its_bits(cli):
    phases = np.exp(-0.3j * (costs := np.array([0, 1.5, -2, 2.5])))
    mixer = np.array([[np.cos(0.4), -1j * np.sin(0.4)], [-1j * np.sin(0.4), np.cos(0.4)]])
    printed = cli("energy model --format qubo --gamma 0.3 --beta 0.4 --json", model="0 0 -2\n0 1 3\n1 1 1.5\n").json
    assert printed["value"] == pytest.approx(abs(np.kron(mixer, mixer) @ phases / 2) ** 2 @ costs, abs=1e-5)


def test_a_plan_that_needs_no_memory_is_shown(cli):
    assert "peak memory" in cli("energy path --p 2 --plan-only --backend numpy_compressed", path="0 1\n1 2\n").out
