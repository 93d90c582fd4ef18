"""The histogram kernels on plain arrays, against NumPy."""

import numpy as np
import pytest

from qtensor_compress import devices
from qtensor_compress.codec.format import Quantiser
from qtensor_compress.codec.views import View
from qtensor_compress.kernels.bins import Bins, bin_of
from qtensor_compress.kernels.histogram import Binner, Terms, scratch_bytes
from qtensor_compress.storage.packed import decompress, encode_with

SCALE = 2.0**24


@pytest.fixture
def device(kernels):
    device = devices.open_device("cpu" if kernels == "numpy" else "gpu")
    with device.active():
        yield device


def random_case(bits, size, terms, largest, slack=0):
    """Small whole parts have exact squares. One large value overflows the low half of a sum by itself."""
    random = np.random.default_rng(bits)
    values = random.integers(-9, 10, 2 * size).astype(np.float32).view(np.complex64)
    values[size // 3] = 1000
    return values, Terms(random.integers(1 << bits, size=terms), random.integers(-largest, largest + 1, terms), slack)


def binned(device, view, bits, terms, bins, first, count):
    scratch = device.allocate(
        scratch_bytes(device.kind, device.workers, bits, len(terms.masks) + len(terms.sector), bins)
    )
    binner = Binner(device, scratch.address, view, bits, terms, bins)
    binner.add(first, count, SCALE)
    return binner.result()


def assert_matches(found, values, terms, first=0):
    indices = first + np.arange(len(values))
    for mask, ones in terms.sector:
        inside = np.bitwise_count(indices & mask) == ones
        indices, values = indices[inside], values[inside]
    costs = np.where(np.bitwise_count(indices[:, None] & terms.masks) & 1, -1, 1) @ terms.weights
    entries = np.searchsorted(found.highs, costs)
    assert np.isin([found.lows, found.highs], costs).all() and (found.lows[entries] <= costs).all()
    assert found.counts.tolist() == np.bincount(entries).tolist()
    assert found.masses.tolist() == (np.bincount(entries, values.real**2 + values.imag**2) * SCALE).tolist()
    return costs


@pytest.mark.parametrize(
    ("bits", "packed", "terms", "largest", "bins"),
    [
        (1, False, 2, 3, 64),
        (4, True, 6, 3, 64),
        (7, False, 20, 2, 64),
        (10, True, 20, 1, 5),
        (15, False, 600, 1, 64),
        (15, True, 12, 2000, 30000),  # more bins than shared memory has slots
        (14, False, 15, 2**27, 8192),  # the same, merged, with sums near the ends of 32 bits
    ],
)
def test_sums_and_counts_are_exact(device, bits, packed, terms, largest, bins):
    values, terms = random_case(bits, 1 << bits, terms, largest)
    held = device.xp.asarray(values)
    view = View(device.address_of(held))
    if packed:
        view = (held := encode_with(device, held, Quantiser(1.0))).view
        assert np.array_equal(decompress(held).tolist(), values)
    found = binned(device, view._replace(scale=2.0), bits, terms, bins, 0, 1 << bits)
    costs = assert_matches(found, 2 * values, terms)
    assert len(found.lows) <= bins and (found.highs[0], found.lows[-1]) == (costs.min(), costs.max())
    assert np.array_equal(found.lows, found.highs) == (np.ptp(costs) // 2 < bins)


@pytest.mark.parametrize(("bits", "packed", "bins"), [(3, False, 9), (15, False, 9), (15, True, 4096)])
def test_only_the_sector_counts(device, bits, packed, bins):
    values, terms = random_case(bits, 1 << bits, 12, 50)
    terms = terms._replace(sector=[(0x4515 % 2**bits, 1), (0x2AE2 % 2**bits, bits // 4)])
    held = device.xp.asarray(values)
    view = (held := encode_with(device, held, Quantiser(1.0))).view if packed else View(device.address_of(held))
    found = binned(device, view, bits, terms, bins, 0, 1 << bits)
    costs = assert_matches(found, values, terms)
    assert (found.highs[0], found.lows[-1]) == (costs.min(), costs.max())


def test_costs_within_the_slack_of_an_end_share_its_bin(device):
    values, terms = random_case(9, 512, 12, 50, slack=40)
    held = device.xp.asarray(values)
    found = binned(device, View(device.address_of(held)), 9, terms, 1000, 0, 512)
    costs = assert_matches(found, values, terms)
    assert found.counts[[0, -1]].tolist() == [(costs <= costs.min() + 80).sum(), (costs >= costs.max() - 80).sum()]
    assert found.lows[0] < found.highs[0] and np.array_equal(found.lows[1:-1], found.highs[1:-1])


def test_an_index_beyond_32_bits_has_its_own_cost(device):
    values, terms = random_case(40, 1 << 14, 50, 3)
    held, first = device.xp.asarray(values), 0xA5_B7C3_4000
    found = binned(device, View(device.address_of(held) - 8 * first), 40, terms, 200, first, len(values))
    assert_matches(found, values, terms, first)


@pytest.mark.parametrize("most", [3, 4, 10])
@pytest.mark.parametrize("slack", [0, 2])
def test_every_level_has_a_bin(most, slack):
    for levels in range(1, 40):
        bins = Bins.between(-7, -7 + 2 * (levels - 1), slack, most)
        numbers = [bin_of(bins, level) for level in range(levels)]
        assert set(np.diff(numbers)) <= {0, 1} and numbers[0] == 0 and numbers[-1] <= bins.last < most
        assert bins.merged or numbers == [*range(levels)]
