import hashlib
from pathlib import Path

import numpy as np
import pytest

import qtensor_compress as qc
from tests.support.reference import noise, read_saved_array

FIXTURE = Path(__file__).parents[1] / "stored" / "older" / "array_format_1.qtc"


def test_format_1_opens_whole():
    packed = qc.load(FIXTURE)
    assert (packed.shape, packed.abs_error) == ((3, 500), 1e-3)
    assert qc.decompress(packed).tobytes() == read_saved_array(FIXTURE.read_bytes()).tobytes()
    assert qc.decompress(packed)[2, :3] == pytest.approx([1, 2j, 1e30], abs=1e-3, rel=1e-7)


def test_any_cut_or_changed_byte_is_refused(tmp_path):
    content, path = FIXTURE.read_bytes(), tmp_path / "array"
    for place in [*range(80), *range(80, len(content), 37), len(content) - 1]:
        for damaged in (content[:place], content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged"):
                qc.load(path)


def test_nonsense_under_a_right_checksum_is_refused_or_harmless(tmp_path):
    random, path, refused = np.random.default_rng(0), tmp_path / "array", 0
    for _ in range(400):
        body = bytearray(FIXTURE.read_bytes()[:-32])
        body[random.integers(8, 160)] = random.integers(256)
        path.write_bytes(body + hashlib.sha256(body).digest())
        try:
            packed = qc.load(path)
        except ValueError:
            refused += 1
        else:
            assert qc.decompress(packed).shape == packed.shape
    assert refused > 200


def test_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "array"
    path.write_bytes(b"earlier")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*array"):
        qc.save(path, qc.compress(noise(np.random.default_rng(0), 99).astype(np.complex64), 0.1))
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("array", b"earlier")]
