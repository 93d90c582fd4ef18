"""Checks of the files that a command is to write."""

import os
from collections.abc import Mapping
from pathlib import Path

from .flags import RunFlags


def check_writable(path: Path) -> None:
    """Refuse before the work what would fail after it."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing, or permission is lacking.")


def check_distinct(source: Path, flags: RunFlags, outputs: Mapping[str, Path | None]) -> None:
    """Only a plan may be saved over the plan that was read."""
    for flag, target in {"--save-plan": flags.save_plan, **outputs}.items():
        if target is None:
            continue
        for read in (source, flags.plan_file if flag in outputs else None):
            if read is not None and os.path.isfile(read) and target.exists() and target.samefile(read):
                raise ValueError(f"{flag} would overwrite {read}, which is an input. Give another name.")
        plan = flags.save_plan if flag in outputs and (target.is_file() or not target.exists()) else None
        if plan is not None and plan.resolve() == target.resolve():
            raise ValueError(f"{flag} and --save-plan both name {target}. Give each a file of its own.")
