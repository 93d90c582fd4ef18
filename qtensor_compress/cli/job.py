"""What the simulating commands do alike: read on one rank, plan, and run under a progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..options import Options
from . import output
from .flags import RunFlags
from .paths import check_distinct, check_writable
from .progress import progress_bar

Value = TypeVar("Value")


def on_root(flags: RunFlags, work: Callable[[], Value]) -> Value:
    """Do file work on rank 0 alone. Every rank gets the value, or the error."""
    if not flags.mpi:
        return work()
    from ..cluster import ranks

    return ranks.on_root(Options(mpi=True), work)


def protect_input(flags: RunFlags, source: str | Path, outputs: Mapping[str, Path | None] | None = None) -> None:
    """Refuse to write over ``source``, a plan or another output. ``outputs`` has the command's own flags for files."""
    on_root(flags, lambda: check_distinct(Path(source), flags, outputs or {}))


def run_job(flags: RunFlags, make_plan: Callable[..., Any] | None, run: Callable[..., Value]) -> Value | None:
    """Call ``run`` with the flags' options, or under ``--plan-only`` print the plan and return ``None``."""
    options = flags.options()
    if (saved := flags.plan_file) is not None:
        from ..planning.plan import Plan

        options["plan"] = on_root(flags, lambda: Plan.load(saved))
    if (target := flags.save_plan) is not None:
        on_root(flags, lambda: check_writable(target))

    plan_seconds = 0.0
    # Whatever a library prints must not end up inside the JSON.
    with contextlib.redirect_stdout(sys.stderr), progress_bar() as progress:
        if make_plan and (flags.plan_only or target is not None):
            started = time.perf_counter()
            options["plan"] = make_plan(**options)
            plan_seconds = time.perf_counter() - started
        if target is not None:
            on_root(flags, lambda: options["plan"].save(target))
        result: Any = None if flags.plan_only else run(**options, progress=progress)

    if result is not None:
        result.report.plan_seconds += plan_seconds
        result.report.total_seconds += plan_seconds
    elif flags.json:
        output.show_json(options["plan"].as_dict())
    else:
        output.show(str(options["plan"]))
    return result
