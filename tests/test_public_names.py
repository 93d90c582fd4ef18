"""The names, flags and JSON keys that users' scripts rely on, so that none is removed or renamed by accident."""

import dataclasses
import inspect
import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import typer

import qtensor_compress as qc
from qtensor_compress.cli import main
from qtensor_compress.cli.app import app
from qtensor_compress.qiskit import Estimator, Sampler


def names(text):
    return set(text.split())


EXPORTS = {
    "qtensor_compress": names("""
        AccuracyError CompressedArray CompressedBackend Compressor Options Plan QAOASimulator Report Result State
        amplitude circuits compress contract decompress expectation get_backend gradient load plan qaoa readers register
        sample save simulate"""),
    "qaoa": names("""
        Energies Energy Evaluation Gradient History Optimum Problem Samples energies energy fixed_angles from_qtensor
        gradient gradient_plan optimize plan probability sample sample_plan to_qtensor
        CostDistribution distribution distribution_plan simulate dicke product_state warm_start x_mixer xy_mixer
        warm_start_mixer grover_mixer linear_ramp interp fourier to_fourier sk_angles
        as_problem to_qiskit to_sparse_pauli_op"""),
    "circuits": names("""
        Circuit Gate Observable Rotation amplitude amplitude_network as_circuit as_observable from_cirq from_qiskit
        expectation_plan gradient_plan plan sample_plan"""),
    "qiskit": names("Estimator Sampler"),
    "readers": names("CIRCUIT_FORMATS PROBLEM_FORMATS FileError ProblemFile read_circuit read_observable read_problem"),
}
OPTIONS = names("""
    backend memory tolerance compress_above seed estimate strategy host_memory compressible_memory threads machine plan
    ranks link
    stream executor mpi checkpoint progress""")
RUN_FLAGS = names("""
    --backend --memory --tolerance --compress-above --seed --no-estimate --strategy --host-memory --compressible-memory
    --threads --machine --ranks --link --plan --mpi --checkpoint --plan-only --save-plan --json --format""")
PROBLEM_FLAGS = RUN_FLAGS | names("--columns --repeats --penalty --variable-bits --schedule --mixer --initial")
FLAGS = {
    "energy": PROBLEM_FLAGS | names("--p --gamma --beta --angles --route --terms --gradient"),
    "amplitude": RUN_FLAGS | names("--bits --open --out --parameters"),
    "expectation": RUN_FLAGS | names("--observable --parameters --route --terms --gradient"),
    "optimize": PROBLEM_FLAGS
    | names("--p --gamma --beta --route --method --maximize --minimize --max-evaluations --history")
    | names("--objective --alpha --gamma-bounds --beta-bounds --frequencies --grow --starts --multi-angle"),
    "simulate": PROBLEM_FLAGS | names("--p --gamma --beta --out"),
    "sample": PROBLEM_FLAGS | names("--p --gamma --beta --shots --bits --output --parameters"),
    "distribution": PROBLEM_FLAGS | names("--p --gamma --beta --cvar --maximize --minimize --bins --out"),
    "angles": names("--p --gamma --beta --schedule --from-qtensor --json"),
    "info": {"--json"},
}
REPORT = names("""
    device route error_estimate tolerance_met seconds plan_seconds compile_seconds estimate_seconds total_seconds
    predicted_seconds budget_bytes peak_bytes predicted_peak_bytes dense_peak_bytes host_peak_bytes spilled_bytes
    moved_bytes reused_bytes transfer_seconds compressed_tensors compressed_dense_bytes compressed_held_bytes ratio
    slices resumed_parts notes float32_estimate precision exchanged_bytes resumed_steps""")
PLAN = names("""
    device machine route budget_bytes tolerance predicted_seconds predicted_peak_bytes predicted_host_bytes
    dense_peak_bytes compressed_tensors slices""")
QAOA = REPORT | names("value qubits gamma beta")
JSON_KEYS = {
    "energy triangle --p 1": QAOA,
    "energy triangle --p 1 --terms": QAOA | {"terms"},
    "energy triangle --p 1 --gradient": QAOA | names("d_gamma d_beta"),
    "energy triangle --angles angles": QAOA | {"error_estimates"},
    "energy triangle --p 1 --plan-only": PLAN,
    "amplitude bell --open 0": REPORT | names("value qubits open out"),
    "amplitude bell --bits 00,11": REPORT | names("value qubits open out"),
    "expectation bell --observable Z0Z1": REPORT | names("value qubits parameters"),
    "expectation bell --observable Z0Z1 --terms": REPORT | names("value qubits parameters terms"),
    "expectation turn --observable Z0 --parameters 1 --gradient": REPORT | names("value qubits parameters derivatives"),
    "expectation bell --observable Z0Z1 --plan-only": PLAN,
    "sample bell --shots 2": REPORT | names("bits counts qubits"),
    "optimize triangle --p 1 --max-evaluations 2": QAOA | names("method objective maximize converged message history"),
    "sample triangle --p 1 --shots 2": QAOA | names("bits costs labels"),
    "sample model --p 1 --shots 2": QAOA | names("bits costs labels variables feasible maximize"),
    "distribution triangle --p 1": QAOA
    | names("""
        value_error maximize optimum optimum_probability optimum_probability_error alpha cvar cvar_errors costs
        probabilities error_estimates counts lows highs binned cost_error out"""),
    "angles --p 1": names("radians qtensor"),
    "info": names("qtensor-compress Python device cpu gpu cupy QTensor Qiskit mpi4py"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(name):
    module = getattr(qc, name, qc)
    assert set(module.__all__) == EXPORTS[name]
    assert all(getattr(module, export) for export in EXPORTS[name])


@pytest.mark.parametrize(
    ("function", "positional", "keywords"),
    [
        (qc.contract, "arrays inputs output order", "start scale compressed_result wait"),
        (qc.plan, "arrays inputs output order", "start scale compressed_result"),
        (qc.amplitude, "circuit bits open", "parameters wait"),
        (qc.qaoa.energy, "problem gamma beta", "mixer initial route wait"),
        (qc.qaoa.distribution, "problem gamma beta", "mixer initial maximize bins route"),
        (qc.compress, "array abs_error", "rel_error rounding seed entropy_coded stream wait"),
        (qc.decompress, "packed out", "tile stream"),
        (qc.save, "path packed", ""),
        (qc.load, "path device", ""),
        (qc.CompressedBackend, "device", "scale"),
        (Estimator, "", "default_precision"),
        (Sampler, "", "default_shots seed"),
        (qc.qaoa.as_problem, "source", "penalty variable_bits maximize"),
        (qc.qaoa.to_qiskit, "problem gamma beta", "p mixer initial multi_angle measure"),
        (qc.readers.read_problem, "path format", "columns repeats penalty variable_bits"),
    ],
)
def test_arguments(function, positional, keywords):
    parameters = inspect.signature(function).parameters.values()
    assert [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD] == positional.split()
    assert {p.name for p in parameters if p.kind is p.KEYWORD_ONLY} == names(keywords)


def test_options_and_their_defaults():
    assert {field.name for field in dataclasses.fields(qc.Options)} == OPTIONS
    options = qc.Options()
    assert (options.backend, options.tolerance, options.seed, options.estimate) == ("auto", 1e-3, 0, True)


def test_commands_and_flags():
    commands = typer.main.get_command(app).commands
    found = {
        name: {flag for p in command.params for flag in (*p.opts, *p.secondary_opts) if flag.startswith("--")}
        for name, command in commands.items()
    }
    assert found == FLAGS


@pytest.mark.parametrize("line", JSON_KEYS)
def test_json_keys(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("triangle").write_text("0 1\n1 2\n0 2\n")
    Path("model").write_text("# vartype=SPIN\n0 1 -1\n")
    Path("angles").write_text("0.3 0.2\n")
    Path("bell").write_text("2\n0 h 0\n1 cx 0 1\n")
    Path("turn").write_text("OPENQASM 3; input float a; qubit q; rx(a) q;")
    assert main([*line.split(), "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)) == JSON_KEYS[line]


def test_manual_names_every_option_flag_and_field():
    manual = "".join(page.read_text(encoding="utf-8") for page in Path(__file__).parents[1].glob("docs/*.md"))
    assert not {name for name in OPTIONS.union(REPORT, PLAN, *FLAGS.values()) if f"`{name}`" not in manual}


def test_extras_and_version():
    package = metadata.metadata("qtensor-compress")
    assert set(package.get_all("Provides-Extra")) >= names("qtensor cuda12 cuda13 qasm qiskit lp mpi notebooks")
    assert package["Version"] == qc.__version__


def test_import_is_silent_and_loads_no_compiler():
    script = "import sys, qtensor_compress; assert not {'cupy', 'numba', 'qtensor'} & sys.modules.keys()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
