import hashlib
from pathlib import Path

import numpy as np
import pytest

import qtensor_compress as qc
from tests.support.reference import noise, read_saved_array

FOLDER = Path(__file__).parents[1] / "stored" / "older"
FIXTURES = pytest.mark.parametrize("fixture", [FOLDER / f"array_format_{n}.qtc" for n in (1, 2)], ids=["1", "2"])


def resealed(body):
    return bytes(body) + hashlib.sha256(body).digest()


def test_format_1_opens_whole():
    packed = qc.load(fixture := FOLDER / "array_format_1.qtc")
    assert (packed.shape, packed.abs_error) == ((3, 500), 1e-3)
    assert qc.decompress(packed).tobytes() == read_saved_array(fixture.read_bytes()).tobytes()
    assert qc.decompress(packed)[2, :3] == pytest.approx([1, 2j, 1e30], abs=1e-3, rel=1e-7)


def of_format_2():
    """Two coded tiles, with blocks of zeros and of every number of planes; then a uniform one, and one in planes."""
    values = np.exp(1j * np.arange(2048) ** 2) * np.repeat(np.arange(128) % 32 / 2.5, 16)
    values[1024:1536], values[1600] = -7 - 7j, 1e30
    return values.astype(np.complex64)


def test_format_2_opens_whole(tmp_path):
    packed = qc.load(fixture := FOLDER / "array_format_2.qtc")
    assert qc.decompress(packed).tobytes() == read_saved_array(fixture.read_bytes()).tobytes()
    assert np.abs((qc.decompress(packed) - of_format_2()).view(np.float32)).max() <= packed.abs_error == 0.5
    qc.save(tmp_path / "again", packed)
    assert (tmp_path / "again").read_bytes() == fixture.read_bytes()


def test_coded_tiles_are_refused_under_version_1(tmp_path):
    body = bytearray((FOLDER / "array_format_2.qtc").read_bytes()[:-32])
    body[8] = 1
    (tmp_path / "array").write_bytes(resealed(body))
    with pytest.raises(ValueError, match="unknown code"):
        qc.load(tmp_path / "array")


@FIXTURES
def test_any_cut_or_changed_byte_is_refused(fixture, tmp_path):
    content, path = fixture.read_bytes(), tmp_path / "array"
    for place in [*range(80), *range(80, len(content), 37), len(content) - 1]:
        for damaged in (content[:place], content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged"):
                qc.load(path)


@FIXTURES
def test_nonsense_under_a_right_checksum_is_refused_or_harmless(fixture, tmp_path):
    random, path, refused = np.random.default_rng(0), tmp_path / "array", 0
    for _ in range(400):
        body = bytearray(fixture.read_bytes()[:-32])
        body[random.integers(8, 160)] = random.integers(256)
        path.write_bytes(resealed(body))
        try:
            packed = qc.load(path)
        except ValueError:
            refused += 1
        else:
            assert qc.decompress(packed).shape == packed.shape
    assert refused > 200


def test_a_changed_entropy_code_is_refused_or_read_as_the_manual_says(tmp_path):
    random, path, refused = np.random.default_rng(0), tmp_path / "array", 0
    for _ in range(600):
        body = bytearray((FOLDER / "array_format_2.qtc").read_bytes()[:-32])
        for place in random.integers(184, 1200) + random.integers(8, size=random.integers(1, 4)):
            body[place] ^= 1 << random.integers(8)
        path.write_bytes(content := resealed(body))
        try:
            packed = qc.load(path)
        except ValueError as error:
            refused += "is not a valid entropy code" in str(error)
        else:
            assert qc.decompress(packed).tobytes() == read_saved_array(content).tobytes()
    assert 200 < refused < 550


def test_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "array"
    path.write_bytes(b"earlier")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*array"):
        qc.save(path, qc.compress(noise(np.random.default_rng(0), 99).astype(np.complex64), 0.1))
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("array", b"earlier")]
