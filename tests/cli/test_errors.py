import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from qtensor_compress import __version__
from qtensor_compress.cli import progress


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("energie", 2, "energy"),
        ("energy", 2, "PROBLEM"),
        ("energy graph --p one", 2, "--p"),
        ("energy graph --p 1 --memroy 1", 2, "--memory"),
        ("energy graph", 2, "Give the angles"),
        ("energy graph --gamma 1", 2, "both --gamma and --beta"),
        ("energy graph --gamma 1,x --beta 1", 2, "such as 0.4,0.8"),
        ("energy graph --gamma 1,2 --beta 1", 1, "gamma has 2"),
        ("energy graph --p 12", 1, "p = 1 to 11"),
        ("energy graph --p 1 --memory lots", 1, "8GiB"),
        ("energy graph --p 1 --backend torch", 1, "numpy_compressed"),
        ("energy graph --p 1 --format excel", 1, "graphml"),
        ("energy graph --p 1 --route sideways", 1, "cones"),
        ("energy graph --p 1 --plan graph", 1, "graph"),
        ("energy graph --p 1 --save-plan absent/plan", 1, "cannot be written"),
        *(
            (f"energy graph --angles graph {flag}", 2, f"--angles cannot be combined with {flag.split()[0]}.")
            for flag in ("--p 0", "--gamma 1", "--beta 1", "--terms", "--gradient")
        ),
        ("energy graph --angles circuit", 1, "circuit, line 1"),
        ("energy graph --angles absent", 1, "absent: No such file"),
        ("energy absent --p 1", 1, "absent: No such file"),
        ("energy . --p 1", 1, "directory"),
        ("energy sample:absent --p 1", 1, "sample:cubic22"),
        ("energy circuit --p 1", 1, "is a circuit"),
        ("amplitude graph", 1, "not a circuit"),
        ("amplitude circuit --bits 0", 1, "needs 2"),
        ("amplitude circuit --open 0-99999999999", 2, "--open"),
        ("amplitude circuit --open 2", 1, "cannot be open"),
        ("amplitude circuit --out absent/batch.npy", 1, "cannot be written"),
        ("amplitude circuit --out batch.csv", 2, ".npy"),
    ],
)
def test_each_error_is_one_line_on_stderr(cli, line, status, message):
    outcome = cli(line + " --json", graph="0 1\n1 2\n", circuit="2\n0 h 0\n")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert message in outcome.err


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(KeyboardInterrupt(), 130, "Interrupted."), (MemoryError(), 1, "Out of memory"), (KeyError(3), 1, "KeyError")],
)
def test_interrupts_and_surprises_leave_no_traceback(cli, monkeypatch, fault, status, message):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr("qtensor_compress.circuits.amplitude", fail)
    outcome = cli("amplitude circuit", circuit="1\n")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert message in outcome.err


@pytest.mark.filterwarnings("always")
def test_progress_warnings_and_stray_prints_stay_off_stdout(cli, monkeypatch):
    from qtensor_compress.report import Report, Result

    def noisy(*_, progress, **__):
        print("stray")
        progress(0.5)
        warnings.warn("two\nlines", stacklevel=1)
        return Result(1j, Report(error_estimate=float("inf")))

    monkeypatch.setattr("qtensor_compress.circuits.amplitude", noisy)
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    outcome = cli("amplitude circuit --json", circuit="1\n")
    assert (outcome.json["value"], outcome.json["error_estimate"]) == ([[0, 1]], None)
    assert "50% done" in outcome.err and "Warning: two lines\n" in outcome.err


def test_no_arguments_print_the_commands(cli):
    assert all(command in cli("").out for command in ("energy", "amplitude", "info"))


def test_package_runs_as_a_module():
    command = [sys.executable, "-m", "qtensor_compress", "--version"]
    assert __version__ in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("fault", "start"),
    [
        (OverflowError("Scale the inputs."), "Error: Scale the inputs.\n"),
        (ArithmeticError("It went wrong."), "Error: Unexpected ArithmeticError: It went wrong. Set "),
        (OSError(5, "It went wrong.", "file"), "Error: file: It went wrong.\n"),
    ],
)
def test_overflow_is_no_surprise_and_a_sentence_ends_once(cli, monkeypatch, fault, start):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr("qtensor_compress.circuits.amplitude", fail)
    assert cli("amplitude circuit", circuit="1\n").err.startswith(start)


@pytest.mark.parametrize("target", ["input", "./input", "symbolic.csv", "hard.csv"])
@pytest.mark.parametrize(
    "line",
    [
        "sample input --p 1 --shots 2 --output",
        "sample input --p 1 --save-plan",
        "optimize input --p 1 --history",
        "optimize input --p 1 --save-plan",
        "energy input --p 1 --plan-only --save-plan",
        "energy sample:cubic22 --angles input --save-plan",
        "amplitude input --open 0 --out",
        "amplitude input --save-plan",
    ],
)
def test_no_flag_overwrites_an_input(cli, line, target):
    text = "2\n0 h 0\n" if line.startswith("amplitude") else "0,1\n1,2\n"
    Path("input").write_text(text)
    Path("symbolic.csv").symlink_to("input")
    Path("hard.csv").hardlink_to("input")
    outcome = cli(f"{line} {target}")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert f"{line.split()[-1]} would overwrite input" in outcome.err
    assert Path("input").read_text() == Path(target).read_text() == text


def test_a_plan_may_be_saved_over_itself(cli):
    assert cli("energy graph --p 1 --plan-only --save-plan plan", graph="0 1\n1 2\n").status == 0
    assert "value" in cli("energy graph --p 1 --plan plan --save-plan plan --json").json


def test_an_output_does_not_overwrite_a_plan(cli):
    assert cli("sample graph --p 1 --plan-only --save-plan plan", graph="0 1\n1 2\n").status == 0
    saved = Path("plan").read_bytes()
    assert "would overwrite plan" in cli("sample graph --p 1 --plan plan --output plan").err
    assert "both name" in cli("sample graph --p 1 --save-plan plan --output ./plan").err
    assert Path("plan").read_bytes() == saved


def test_a_batch_that_cannot_be_written_leaves_the_earlier_one(cli, monkeypatch):
    def cut_short(file, *arguments, **keywords):
        file.write(b"half")
        raise OSError("4096 requested and 1016 written")

    Path("batch.npy").write_bytes(b"earlier")
    monkeypatch.setattr("numpy.save", cut_short)
    outcome = cli("amplitude circuit --open 0 --out batch.npy", circuit="1\n0 h 0\n")
    assert outcome.status == 1 and "batch.npy could not be written" in outcome.err
    assert Path("batch.npy").read_bytes() == b"earlier" and not list(Path().glob(".*.draft"))
