import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qtensor_compress.cli import main
from qtensor_compress.cluster import records
from qtensor_compress.cluster.checkpoint import CheckpointError, remember
from qtensor_compress.cluster.parts import run_parts
from qtensor_compress.options import Options

FIXTURE = Path(__file__).parents[1] / "stored" / "older" / "checkpoint_format_1"


def work(index):
    return {"value": np.arange(6).reshape(2, 3).T * (index + 1j), "none": np.zeros(0, "f4"), "count": np.array(index)}


def run(directory, work=work, count=3, identity="problem", stage="seed 0"):
    return run_parts(work, [1] * count, identity=identity, stage=stage, options=Options(checkpoint=directory))


def resumed(directory, **settings):
    """Check every outcome, and say which were resumed."""
    results = list(run(directory, **settings))
    for index, outcome, _ in results:
        assert list(outcome) == list(work(index))
        for key, array in work(index).items():
            np.testing.assert_array_equal(outcome[key], array, strict=True)
    return [was_resumed for _, _, was_resumed in results]


def plan(directory, text):
    return remember(Options(checkpoint=directory), "problem", "plan", lambda: text)


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "saved")


def test_format_1_is_still_read(saved):
    assert plan(saved, "another plan") == "the first plan"
    assert resumed(saved) == [True, True, False]


def test_stages_share_a_directory(tmp_path):
    directory = tmp_path / "made" / "on demand"
    for expected in (False, True):
        for stage, count in (("seed 0", 3), ("retry/1 γ", 5)):
            assert resumed(directory, stage=stage, count=count) == [expected] * count


def test_text_is_made_once(tmp_path):
    assert [plan(tmp_path, text) for text in ("γ\nβ", "other")] == ["γ\nβ"] * 2
    assert [plan(None, text) for text in ("one", "other")] == ["one", "other"]


def test_summing_into_outcomes_does_not_change_what_is_saved(tmp_path):
    for _, outcome, _ in run(tmp_path, count=20):
        outcome["value"] += 1
    assert all(resumed(tmp_path, count=20))


def test_parts_before_a_failure_are_kept(tmp_path):
    with pytest.raises(KeyError):
        list(run(tmp_path, {0: work(0), 1: work(1)}.__getitem__))
    assert resumed(tmp_path) == [True, True, False]


@pytest.mark.parametrize("change", [{"identity": "other"}, {"count": 4}])
def test_another_problem_is_named_and_left_alone(saved, change):
    with pytest.raises(CheckpointError, match="from another problem"):
        list(run(saved, **change))
    assert contents(saved) == contents(FIXTURE)


def test_any_damage_is_named_and_left_alone(saved):
    for name, data in contents(FIXTURE).items():
        flips = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(0, len(data), 7)]
        for broken in (b"", data[:50], data[:-1], data + b"\0", *flips):
            (saved / name).write_bytes(broken)
            with pytest.raises(CheckpointError, match="is damaged"):
                list(run(saved, stage="a stage that is not there yet"))
            assert contents(saved) == contents(FIXTURE) | {name: broken}
        (saved / name).write_bytes(data)


@pytest.mark.parametrize("change", [{"parts": None}, {"parts": [[0, ["value"]]]}, {"count": "3"}, {"texts": [1]}])
def test_nonsense_under_a_right_checksum_is_named(saved, change):
    path = min(saved.glob("parts*"))
    header, arrays = records.read_header(path), [*records.each_array(path)]
    path.unlink()
    records.write(path, header | change, arrays)
    with pytest.raises(CheckpointError, match=f"{path.name} is not laid out"):
        list(run(saved))


@pytest.mark.parametrize("pattern", ["problem*", "text*"])
def test_parts_without_their_plan_or_problem_are_damaged(saved, pattern):
    next(saved.glob(pattern)).unlink()
    with pytest.raises(CheckpointError, match=r"is damaged.*is missing"):
        plan(saved, "another plan")


def test_file_in_place_of_the_directory_is_refused(saved):
    with pytest.raises(CheckpointError, match="is a file"):
        list(run(saved / "problem.qtc"))


@pytest.mark.parametrize("name", ["", " ", Path(""), False, True, 0, b"run"])
def test_what_names_no_folder_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError), match=r"checkpoint (is empty|must be the path)"):
        plan(name, "the plan")
    assert not contents(tmp_path)


def test_an_empty_flag_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["energy", "sample:cubic22", "--p", "1", "--checkpoint", ""]) == 1
    assert "checkpoint is empty" in capsys.readouterr().err and not contents(tmp_path)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    plan(Path("~/run"), "the plan")
    assert os.listdir() == ["home"] and (tmp_path / "home/run/problem.qtc").exists()


def test_resuming_removes_an_abandoned_draft(saved):
    (saved / ".0123.qtc-unfinished").write_bytes(b"half")
    assert plan(saved, "another plan") == "the first plan"
    assert contents(saved) == contents(FIXTURE)


def test_full_disk_is_named_and_loses_nothing(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the disk is full") as caught:
        patch.setattr(os, "fsync", full)
        list(run(saved))
    assert caught.value.errno == errno.ENOSPC
    assert contents(saved) == contents(FIXTURE)
    assert resumed(saved) == [True, True, False]


def test_file_system_without_hard_links(tmp_path, monkeypatch):
    def refuse(*paths, **folders):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", refuse)
    assert [resumed(tmp_path), resumed(tmp_path)] == [[False] * 3, [True] * 3]


KILL_AT_EACH_FILE_OPERATION = """
import itertools, os, signal, sys
import numpy as np
from qtensor_compress.cluster import checkpoint, parts
from qtensor_compress.options import Options

for moment in itertools.count():
    if not (child := os.fork()):
        clock = itertools.count()
        def tick(event, _):
            if (event == "open" or event.startswith("os.")) and event != "os.kill" and next(clock) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
        options = Options(checkpoint=f"{sys.argv[1]}/{moment}")
        sys.addaudithook(tick)
        checkpoint.remember(options, "problem", "plan", lambda: "the first plan")
        work = lambda i: {"i": np.array(i)}
        list(parts.run_parts(work, [1] * 3, identity="problem", stage="seed 0", options=options))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(status, flush=True)
    if status != -signal.SIGKILL:
        break
"""


def test_kill_at_any_moment_resumes(tmp_path):
    command = [sys.executable, "-c", KILL_AT_EACH_FILE_OPERATION, tmp_path]
    *killed, last = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.split()
    assert (set(map(int, killed)), int(last)) == ({-signal.SIGKILL}, 0)
    counts = set()
    for directory in tmp_path.iterdir():
        text = plan(directory, "another plan")
        results = list(run(directory, lambda i: {"i": np.array(i)}))
        assert [outcome["i"] for _, outcome, _ in results] == [0, 1, 2]
        counts.add(count := sum(was_resumed for _, _, was_resumed in results))
        assert text == "the first plan" or not count
        assert all(path.suffix == ".qtc" for path in directory.iterdir())
    assert {0, 1, 3} <= counts


if __name__ == "__main__":  # Makes the fixture. Give a new format a new directory, and keep the old ones.
    plan(FIXTURE, "the first plan")
    unfinished = run(FIXTURE)
    next(unfinished), next(unfinished), unfinished.close()
