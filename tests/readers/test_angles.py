import pytest

from qtensor_compress.readers import FileError
from qtensor_compress.readers.angles import read_angles

CLEAN = "0.1 0.25 -0.5 1\n1.5 2 0.75 -0.125\n"
CSV = CLEAN.replace(" ", ",")
SHUFFLED = "-0.5,0.25,1,0.1\n0.75,2,-0.125,1.5\n"

SAVED_FORMS = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16")},
    "crlf": CSV.replace("\n", "\r\n"),
    "tabs and decimal commas": CLEAN.replace(" ", "\t").replace(".", ","),
    "semicolons": CLEAN.replace(" ", ";").replace(".", ","),
    "comments": "# gammas, then betas\n\n" + CLEAN.replace("\n", "  # good\n\n"),
    "python lists": "".join(f"[{line}],\n" for line in CSV.split()),
    "initials": "b1,g2,b2,g1\n" + SHUFFLED,
    "initials in order": "g1,g2,b1,b2\n" + CSV,
    "header without numbers": "Gamma,Gamma,Beta,Beta\n" + CSV,
    "title and header": "Sweep 2024,,,\n,,,\nγ1 (rad),γ2 (rad),β1 (rad),β2 (rad)\n" + CSV,
    "header repeated": "".join(f"g1,g2,b1,b2\n{line}\n" for line in CSV.split()),
    "other order": "beta[9],gamma[10],beta[10],gamma[9]\n" + SHUFFLED,
    "other order in a comment": "# beta_1,gamma_2,beta_2,gamma_1\n" + SHUFFLED,
    "other columns": ",name,gamma_0,gamma_1,beta_0,beta_1,gamma_error\n"
    + "".join(f"{i},run {i},{line},\n" for i, line in enumerate(CSV.split())),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_result(file, form):
    read = read_angles(file(SAVED_FORMS[form]))
    assert read.gammas.tolist() == [[0.1, 0.25], [1.5, 2]]
    assert read.betas.tolist() == [[-0.5, 1], [0.75, -0.125]]


def test_what_was_assumed_is_noted(file):
    assert not read_angles(file(CLEAN)).notes and not read_angles(file("gamma beta\n1 2\n")).notes
    assert "Line 1" in read_angles(file("My sweep\n1,2\n")).notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1 0.2 0.3\n", "line 1: .* 3 columns"),
        ("0.1 0.2\n0.1 0.2 0.3 0.4\n", "line 2: .* 4 cells"),
        ("0.1,0.2\n0.1,\n", "line 2: .* 1 cells"),
        ("0.1,0.2\n,0.1\n", "line 2: .* ''"),
        ("0.1 0.2\n0.1 nan\n", "line 2: .* finite"),
        ("O.1 0.2\n0.1 0.2\n", "line 1: .* 'O.1'"),
        ("pi/4 pi/8\n0.1 0.2\n", "line 1: .* 'pi/4'"),
        ("0.1 0.2 {}\n", "line 1: .* dictionary"),
        ("0,1;0.2\n", "line 1: .* decimal mark"),
        ("gamma,beta\n0,1,0,2\n", "line 2: .* 4 cells"),
        ("error gamma beta value\n0.1 0.2 3\n", "line 2: .* 3 cells"),
        ("gamma,value\n0.1,0.2\n", "line 1: .* one beta for each gamma"),
        ("gamma_1,beta_2\n0.1,0.2\n", "line 1: .* one beta for each gamma"),
        ("gamma_1,gamma_1,beta_1,beta_1\n" + CSV, "line 1: .* one beta for each gamma"),
        ("gamma (deg),beta (deg)\n10,20\n", "line 1: .* radians"),
        ("# gamma and beta values\n" + CLEAN, "line 1: .* header"),
        ("gamma_1,beta_1,gama_2,bta_2\n" + CSV, "line 1: .* 'gama_2' may be an angle"),
        ("gamma_1,beta_1,gamma_2 (deg),beta_2 (deg)\n" + CSV, "line 1: .* may be an angle"),
        ("# gamma_1 bta_1 gama_2 bta_2\n" + CLEAN, "line 1: .* header"),
        ("mixer,cost\n0.1,0.2\n", "line 1: .* which columns are gammas"),
        ("gamma,beta\n", "no angles"),
        ("# nothing\n", "no angles"),
        ('[{"gamma": [0.1], "beta": [0.2]}]', "JSON"),
    ],
)
def test_doubtful_files_are_refused_with_file_and_line(file, text, message):
    with pytest.raises(FileError, match=f"input.*{message}"):
        read_angles(file(text))


def test_columns_that_cannot_be_a_lost_layer_are_ignored(file):
    read = read_angles(file("value,gamma_1,beta_1,d_gamma_1\n" + CSV))
    assert (read.gammas.tolist(), read.betas.tolist()) == ([[0.25], [2]], [[-0.5], [0.75]])
