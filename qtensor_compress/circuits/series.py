"""Many runs of one problem: they share a plan, and one report adds them up."""

import collections
import dataclasses
from pathlib import Path
from typing import Any

from ..options import Options
from ..report import Report, add_up


class Series:
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = Options.of(**options)
        self.runs, self._total = 0, Report()
        self._named = collections.Counter[str]()

    def next_options(self, expected_runs: int, name: str = "run") -> Options:
        """Each run reports its share of the progress, and has a checkpoint: the next of those with its ``name``."""
        directory, progress, done = self.options.checkpoint, self.options.progress, self.runs
        self._named[name] += 1
        return dataclasses.replace(
            self.options,
            checkpoint=None if directory is None else Path(directory) / f"{name}{self._named[name] - 1}",
            progress=(lambda fraction: progress((done + fraction) / expected_runs)) if progress else None,
        )

    def add(self, report: Report) -> None:
        # The default budget follows the free memory, and a plan is cached for one budget.
        if self.options.memory is None and report.budget_bytes:
            self.options = dataclasses.replace(self.options, memory=report.budget_bytes)
        self._total = dataclasses.replace(self._total if self.runs else report)  # earlier reports stay as they were
        if self.runs:
            add_up(self._total, report)
        self.runs += 1

    @property
    def report(self) -> Report:
        """Times and counts are totals. Peaks and the error are the worst of any run."""
        return self._total
