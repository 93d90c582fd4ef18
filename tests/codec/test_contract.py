"""What the codec promises, on every device."""

import importlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qtensor_compress as qc
from qtensor_compress.codec import arrays
from qtensor_compress.codec.format import Quantiser
from qtensor_compress.devices import CpuDevice
from qtensor_compress.storage.packed import encode_with
from tests.support.emulator import EmulatedGpu
from tests.support.reference import noise, read_saved_array

RANDOM = np.random.default_rng(0)
GAUSSIAN = noise(RANDOM, 5000).astype(np.complex64)


def _halfway(bound, offset):
    middles = np.float32(offset + (np.arange(-400, 400) + 0.5) * Quantiser.for_bound(bound).step)
    nominal = np.float32(offset + (np.arange(-400, 400) + 0.5) * 2 * bound)
    near = [np.nextafter(values, np.float32(way)) for values in (middles, nominal) for way in (-np.inf, np.inf)]
    return np.concatenate([middles, nominal, *near]).view(np.complex64)


def _with(values, **changes):
    values = values.copy()
    for place, value in changes.items():
        values[int(place[1:])] = value
    return values


CASES = {
    "halfway": (_halfway(3e-4, 0), 3e-4),
    "halfway far from zero": (_halfway(1e-6, 1000), 1e-6),
    **{f"noise at 1e-{power}": (GAUSSIAN, 10.0**-power) for power in (0, 1, 2, 3, 4, 5, 6, 7, 12)},
    "every magnitude": ((GAUSSIAN * np.logspace(-9, 9, 5000)).astype(np.complex64), 1e-3),
    "subnormal": (GAUSSIAN * np.float32(1e-41), 1e-44),
    "tiny": (GAUSSIAN * np.float32(1e-33), 1e-36),
    "huge": (GAUSSIAN * np.float32(7e37), 1e36),
    "huge bound": (GAUSSIAN * np.float32(7e37), 1e300),
    "zero": (np.zeros(3000, np.complex64), 1e-3),
    "constant": (np.full(3000, 0.1 - 7j, np.complex64), 1e-3),
    "constant blocks": (np.repeat(GAUSSIAN[:200], 16), 1e-5),
    "nearly constant": (1000 + GAUSSIAN * np.float32(1e-3), 1e-2),
    "one spike": (_with(np.zeros(3000, np.complex64), _1234=1e30), 1e-3),
    "not finite": (_with(GAUSSIAN, _7=complex(np.nan, 1), _900=complex(2, -np.inf)), 1e-3),
    "lossless": (_with(GAUSSIAN, _3=-0.0, _4=1e-44), 0),
    "uneven": ((GAUSSIAN * np.repeat(RANDOM.lognormal(0, 1.3, 625), 8)).astype(np.complex64), 0.5),
    "spikes": (_with(GAUSSIAN / 10, _5=30, _700=100j, _701=-90, _2000=125, _3000=300), 0.5),
    **{f"length {n}": (GAUSSIAN[:n], 1e-3) for n in (1, 3, 15, 17, 511, 513)},
}


@pytest.fixture
def xp(library):
    return importlib.import_module(library)


def host(array):
    return array if isinstance(array, np.ndarray) else array.get()


def assert_within(decoded, values, bound):
    """Returns the squared error."""
    before, after = (array.reshape(-1).view(np.float32) for array in (values, host(decoded)))
    finite = np.isfinite(before)
    assert np.array_equal(before[~finite].view(np.uint32), after[~finite].view(np.uint32))
    errors = after[finite].astype(np.float64) - before[finite]
    assert np.all(np.abs(errors) <= bound)
    return (errors**2).sum()


def saved(packed, folder):
    """The file, and the same without the squared error and the checksum: devices sum in different orders."""
    qc.save(folder / "array", packed)
    content = (folder / "array").read_bytes()
    return content, content[:24] + content[40:-32]


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize("rounding", ["nearest", "random"])
@pytest.mark.parametrize("case", CASES)
def test_error_stays_within_bound(xp, case, rounding, coded, tmp_path):
    (values, bound), options = CASES[case], {"rounding": rounding, "seed": 5, "entropy_coded": coded}
    packed = qc.compress(xp.asarray(values), bound, **options)
    decoded = qc.decompress(packed)
    assert isinstance(decoded, xp.ndarray)
    assert packed.squared_error == pytest.approx(assert_within(decoded, values, bound), rel=0.02, abs=0)
    assert packed.nbytes <= -(-values.size // 512) * 4128 + 512
    content, essence = saved(packed, tmp_path)
    assert read_saved_array(content).tobytes() == host(decoded).tobytes()
    assert essence == saved(qc.compress(values, bound, **options), tmp_path)[1]
    assert host(qc.decompress(qc.load(tmp_path / "array", packed.device))).tobytes() == host(decoded).tobytes()


@pytest.mark.parametrize("bound", [2, 0.8, 0.4, 0.2, 0.1])
def test_the_entropy_code_keeps_the_values_in_little_more_than_their_entropy(xp, bound):
    values = xp.asarray(noise(RANDOM, 1 << 17).astype(np.complex64))
    planes, coded = (qc.compress(values, bound, entropy_coded=coded) for coded in (False, True))
    decoded = host(qc.decompress(coded))
    assert decoded.tobytes() == host(qc.decompress(planes)).tobytes()
    shares = np.unique(decoded.view(np.float32), return_counts=True)[1] / (2 * decoded.size)
    entropy = -shares @ np.log2(shares)
    assert entropy < 32 / coded.ratio < max(1, entropy) + 0.65 and coded.nbytes < 0.93 * planes.nbytes


@pytest.mark.parametrize(("seed", "even", "coded"), [(None, 0, 0), (5, 0, 0), (None, 0, 1), (5, 0, 1), (5, 1, 1)])
@pytest.mark.parametrize("case", CASES)
def test_cuda_sources_make_and_read_the_same_bytes(emulated, case, seed, even, coded, tmp_path):
    values, bound = CASES[case]
    quantiser = Quantiser.for_bound(bound, seed)._replace(even=even, coded=coded)
    theirs, ours = (encode_with(device, values, quantiser) for device in (EmulatedGpu(), CpuDevice()))
    assert saved(theirs, tmp_path)[1] == saved(ours, tmp_path)[1]
    if not even:  # which only passes read
        assert theirs.squared_error == pytest.approx(ours.squared_error, rel=1e-4, abs=0)
        assert qc.decompress(theirs).tobytes() == qc.decompress(ours).tobytes()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(width=32), min_size=2, max_size=80), st.floats(0, 1e40), st.sampled_from(["nearest", "random"])
)
def test_any_floats_keep_any_bound(parts, bound, rounding):
    values = np.float32(parts[: len(parts) // 2 * 2]).view(np.complex64)
    assert_within(qc.decompress(qc.compress(values, bound, rounding=rounding)), values, bound)


@pytest.mark.parametrize("power", [1, 3, 6, 10, 20])
def test_relative_bound_is_of_the_finite_range(xp, power):
    values = CASES["not finite"][0]
    parts = values.view(np.float32)[np.isfinite(values.view(np.float32))]
    packed = qc.compress(xp.asarray(values), rel_error=10.0**-power)
    assert packed.abs_error == pytest.approx(10.0**-power * (float(parts.max()) - float(parts.min())), rel=1e-12, abs=0)
    assert_within(qc.decompress(packed), values, packed.abs_error)


def test_bound_of_zero_is_lossless(xp):
    values = CASES["lossless"][0]
    assert host(qc.decompress(qc.compress(xp.asarray(values), 0))).tobytes() == values.tobytes()


@pytest.mark.parametrize("value", [0, 3 - 2j])
def test_constants_cost_almost_nothing(xp, value):
    assert qc.compress(xp.full(2**16, value, np.complex64), rel_error=1e-4).ratio == 128


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (7, 5, 3)])
def test_shape_comes_back(xp, shape, tmp_path):
    packed = qc.compress(xp.ones(shape, np.complex64), 0)
    qc.save(tmp_path / "array", packed)
    for copy in (packed, qc.load(tmp_path / "array")):
        assert np.array_equal(host(qc.decompress(copy)), np.ones(shape))


def test_random_rounding_is_unbiased_and_keyed_by_seed(xp):
    values = xp.asarray(np.tile(np.complex64([0.3 - 0.05j, 1.9 + 0.5j]), 2**15))
    first, again, other = (host(qc.decompress(qc.compress(values, 1.0, rounding="random", seed=s))) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.mean(first != other) > 0.3
    errors = (first - host(values)).view(np.float32).reshape(-1, 32)
    assert np.abs(errors.mean(axis=0)).max() < 0.03
    assert np.abs(np.corrcoef(errors.T) - np.eye(32)).max() < 0.08


def test_large_array_is_paged_and_holds_little_spare_room(xp, tmp_path):
    values = noise(RANDOM, 2**22 + 2**21 + 5).astype(np.complex64)
    packed = qc.compress(xp.asarray(values), 1e-2)
    assert packed.view.pitch > 0
    assert_within(qc.decompress(packed), values, 1e-2)
    assert len(saved(packed, tmp_path)[0]) < packed.nbytes < 1.03 * len(saved(packed, tmp_path)[0])
    for tile in (0, 7001, values.size // 512):
        assert np.array_equal(host(qc.decompress(packed, tile=tile)), host(qc.decompress(packed))[512 * tile :][:512])


@pytest.mark.parametrize("sampled_are_empty", [True, False])
def test_data_that_fools_the_sample_is_still_held_tightly(xp, sampled_are_empty, monkeypatch):
    monkeypatch.setattr("qtensor_compress.storage.packed._SAMPLED_TILES", {"cpu": 4096, "gpu": 4096})
    hashes = np.arange(4096, dtype=np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        hashes = (hashes ^ hashes >> shift) * np.uint32(factor)
    sampled = np.arange(3) == (3 * hashes.astype(np.int64) >> 32)[:, None]
    values = noise(RANDOM, (3 * 4096, 512)).astype(np.complex64)
    values[sampled.ravel() == sampled_are_empty] = 0
    launches, encode = [], arrays.encode
    monkeypatch.setattr(arrays, "encode", lambda *arguments: launches.append(encode(*arguments)))
    packed = qc.compress(xp.asarray(values), 1e-2)
    assert len(launches) == 3  # the sample, the try that it misled, and the last
    assert_within(qc.decompress(packed), values, 1e-2)
    assert packed.ratio > (5 if sampled_are_empty else 10)


def test_other_layouts_are_converted_and_other_precisions_refused():
    square = GAUSSIAN[:4900].reshape(70, 70)
    for values in (square.T, square[::2, ::-3], square.astype(">c8"), square.real, np.int16([1, 2, 3])):
        assert_within(qc.decompress(qc.compress(values, 1e-3)), np.ascontiguousarray(values, np.complex64), 1e-3)
    for values in (square.astype(complex), np.ones(3), np.array(["a"])):
        with pytest.raises(TypeError, match="complex64"):
            qc.compress(values, 1e-3)


@pytest.mark.parametrize(
    "bounds", [{"abs_error": x} for x in (-1, np.nan, np.inf)] + [{}, {"abs_error": 1, "rel_error": 1}]
)
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="abs_error"):
        qc.compress(GAUSSIAN, **bounds)


def test_out_is_filled_or_refused(xp):
    packed, out = qc.compress(xp.asarray(GAUSSIAN), 1e-3), xp.full(5001, 9, np.complex64)
    assert_within(qc.decompress(packed, out=out[1:]), GAUSSIAN, 1e-3)
    assert out[0] == 9
    for wrong in (out, xp.empty(10000, np.complex64)[::2], xp.empty(5000, complex), [0] * 5000):
        with pytest.raises((TypeError, ValueError), match="out must"):
            qc.decompress(packed, out=wrong)
    with pytest.raises(IndexError, match="no tile 10"):
        qc.decompress(packed, tile=10)
