import gc
import hashlib
import warnings

import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.circuits import Circuit, Gate
from qtensor_compress.storage import ledger
from tests.stored.inputs import circuit
from tests.support.budgets import least_memory


def values(state):
    return state.amplitudes(np.arange(1 << state.qubits)[:, None] >> np.arange(state.qubits) & 1).value


@pytest.mark.parametrize("tolerance", [0, 1e-5, 0.05])
@pytest.mark.parametrize(
    "made", [Circuit(2), circuit(9, 1), circuit(17, 1), Circuit(17, [Gate(np.eye(2), [0])])], ids=repr
)
def test_a_state_comes_back_as_it_was_on_either_device(kernels, made, tolerance, tmp_path):
    first, second, device = tmp_path / "first", tmp_path / "second", "cpu" if kernels == "numpy" else "gpu"
    options = {"tolerance": tolerance, "compress_above": 8 if tolerance else None}
    state = qc.simulate(made, backend=f"{kernels}_compressed", **options)
    qc.save(first, state)
    assert ("compressed" in repr(state)) == (made.qubits > 8 and tolerance > 0)
    for loaded in (qc.load(first, device=each) for each in {"cpu", device}):
        qc.save(second, loaded)
        assert first.read_bytes() == second.read_bytes()
        assert loaded.error_estimate == state.error_estimate and loaded.nbytes <= 1.05 * state.nbytes
        assert (values(loaded) == values(state)).all()


@pytest.mark.parametrize(
    "options", [{"tolerance": 0}, {"tolerance": 0.05, "compress_above": 8}], ids=["dense", "lossy"]
)
def test_a_loaded_state_of_many_segments_goes_on_in_place(library, options, tmp_path):
    state = qc.simulate(circuit(20, 1), backend="numpy_compressed", **options)
    qc.save(tmp_path / "state", state)
    loaded = qc.load(tmp_path / "state", device="cpu" if library == "numpy" else "gpu")
    more = Circuit(20, circuit(9, 1).gates)
    loaded.evolve(more, memory=least_memory(loaded.evolve, more, threads=1, **options), threads=1, **options)
    assert np.linalg.norm(values(loaded) - values(state.evolve(more))) < 2 * state.error_estimate


def test_a_loaded_state_keeps_the_number_of_ones_in_each_group(tmp_path):
    choices = {"mixer": qc.qaoa.xy_mixer([(0, 2), (2, 4), (1, 3), (3, 5), (5, 7)]), "initial": "110100101"}
    options = {"backend": "numpy_compressed", "tolerance": 0.3, "compress_above": 4}
    state = qc.qaoa.simulate(qc.qaoa.Problem.labs(9), [0.1], [0.7], **choices, **options)
    qc.save(tmp_path / "state", state)
    loaded = qc.load(tmp_path / "state")
    bits = loaded.sample(20_000).bits
    assert "compressed" in repr(loaded) and (values(loaded) == values(state)).all()
    assert (bits[:, [0, 2, 4]].sum(axis=1) == 1).all() and (bits[:, 1::2].sum(axis=1) == 2).all()


@pytest.fixture(params=[{}, {"tolerance": 0.05, "compress_above": 4}], ids=["dense", "compressed"])
def saved(request, tmp_path):
    qc.save(tmp_path / "state", qc.simulate(circuit(10, 1), backend="numpy_compressed", **request.param))
    return tmp_path / "state"


def test_any_damage_is_named_and_holds_no_memory(saved):
    gc.collect()
    data, before = saved.read_bytes(), ledger.held()
    places = [*range(160), *range(160, len(data), 97), len(data) - 1]
    flips = (data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in places)
    for broken in (*flips, *(data[:at] for at in places), data + b"\0"):
        saved.write_bytes(broken)
        with pytest.raises(ValueError, match="damaged"):
            qc.load(saved)
    assert ledger.held() == before


def test_nonsense_under_a_right_checksum_is_refused_or_harmless(saved):
    data, random, refused = saved.read_bytes()[:-32], np.random.default_rng(0), 0
    for at in [*range(8, 164)] * 2:
        body = data[:at] + bytes([random.choice([0, 1, 0x7F, 0xFF, random.integers(256)])]) + data[at + 1 :]
        saved.write_bytes(body + hashlib.sha256(body).digest())
        try:
            state = qc.load(saved)
        except ValueError as error:
            refused += 1
            assert "damaged" in str(error)
        else:
            with warnings.catch_warnings(action="ignore"):
                assert values(state).shape == (1 << 10,)
    assert refused > 40
