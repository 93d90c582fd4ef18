"""What a release stored opens in this one. ``write.py`` makes the files."""

import json
import shutil
from pathlib import Path

import pytest

import qtensor_compress as qc
from tests.stored.cases import CASES

RELEASES = [Path(__file__).with_name(version) for version in ("0.1.0",)]
PLANS = [release / f"{name}.json" for release in RELEASES for name in CASES]
CHECKPOINTS = [path.with_suffix("") for path in PLANS if not CASES[path.stem].options.get("compressed_result")]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def run(path, **more):
    case = CASES[path.stem]
    result, lossy = case.run(**case.options, **more), "compressed" in path.stem
    assert case.error(result) < (case.options["tolerance"] if lossy else 2e-5)
    assert (result.report.compressed_tensors > 0) == lossy
    assert result.report.peak_bytes <= result.report.budget_bytes
    return result.report


def header(path):
    return json.loads(path.read_bytes().split(b"\n")[1])


def values(directory):
    """The records of the run that gives the value, in order, each with its number of parts."""
    headers = {path: header(path) for path in directory.glob("parts-*")}
    own = sorted((h["parts"], path) for path, h in headers.items() if h["stage"].endswith("value"))
    return {path: len(parts) for parts, path in own}


@each(PLANS)
def test_plan_prints_and_runs(path):
    plan = qc.Plan.load(path)
    assert "peak memory" in str(plan)
    assert str(qc.Plan.from_json(plan.to_json())) == str(plan)
    assert run(path, plan=plan).route == plan.route


@each(CHECKPOINTS)
def test_finished_checkpoint_is_not_run_again(path, tmp_path):
    assert (
        run(path, checkpoint=shutil.copytree(path, tmp_path / "copy")).resumed_parts == sum(values(path).values()) > 0
    )


@each([path for path in CHECKPOINTS if len([*path.glob("parts-*")]) > 1])
def test_half_finished_checkpoint_resumes(path, tmp_path):
    records = [*values(path).items()]
    kept = dict(records[: max(1, len(records) // 2)])
    later = [record.name for record in path.glob("parts-*") if record not in kept]
    directory = shutil.copytree(path, tmp_path / "copy", ignore=shutil.ignore_patterns(*later))
    assert run(path, checkpoint=directory).resumed_parts == sum(kept.values()) > 0
    # It now holds parts of both releases.
    assert CASES[path.stem].run(**CASES[path.stem].options, checkpoint=directory).report.resumed_parts > 0


@each([path for path in CHECKPOINTS if len([*path.glob("parts-*")]) == 1])
def test_checkpoint_with_only_its_plan_resumes(path, tmp_path):
    directory = shutil.copytree(path, tmp_path / "copy", ignore=shutil.ignore_patterns("parts-*"))
    assert run(path, checkpoint=directory).resumed_parts == 0
