import numpy as np
import pytest

from qtensor_compress.circuits.observable import Observable, Term


@pytest.mark.parametrize(
    "source",
    ["0.5 X0 Z3 - Y2 + 2", "+5e-1*z_3*x0\n-1 Y2 I4\n2 I", "0.5X0Z3-Y2--2", {"Z3 X0": 0.5, "Y2": -1 + 0j, "": 2}],
)
def test_terms_stay_in_order_with_their_qubits_sorted(source):
    found = Observable.of(source)
    assert found.terms == ((0.5, (0, 3), "XZ"), (-1, (2,), "Y"), (2, (), ""))
    assert (found.qubits, found.scale) == ((0, 2, 3), 1.5)


def test_its_text_reads_back():
    given = Observable((Term(np.float64(-1 / 3), (1, 10), "YZ"), Term(1e-20, (0,), "X")), constant=4.0)
    assert Observable.of(str(given)).terms == (*given.terms, (4, (), ""))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no terms"),
        ("ZZI", "which end"),
        ("X0 Z0", "two letters"),
        ("X0 +", "not a term"),
        ("X0 0.5", "not a term"),
        ("X0 + 2i", "not a term"),
        ("1e999 X0", "finite"),
        ({"2 X0": 1}, "not a term"),
        ({"X0": 1j}, "Hermitian"),
        ({"X0": complex(1, np.inf)}, "Hermitian"),
        ({"X0": np.nan}, "finite"),
        ({"X0": "1"}, "must be a number"),
        ({(0, 1): 1}, "keys are text"),
    ],
)
def test_faults_are_named(source, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Observable.of(source)


def test_masks_mark_x_and_z():
    term = Term.of(1, [(2, "Z"), (0, "X"), (1, "Y")])
    assert term.masks == (0b011, 0b110) and not term.is_diagonal and Term.of(1, [(4, "Z")]).is_diagonal
