"""LP files in CPLEX's dialect, through HiGHS. dimod's reader would negate a maximum, and Qiskit's needs CPLEX."""

import math
import re
import tempfile
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from ...names import require
from ...qaoa.models import Domain, Kind, Model
from ...qaoa.variables import Constraint
from ..source import FileError, Source, quote
from .graph import ProblemFile, check_size

#: Gurobi writes names such as x[0,-1], whose signs HiGHS would take for operators. It is shown stand-ins.
_INDEX = re.compile(r"(?<=[\w\]])\[[\w,.()'-]++\]")
_SIGNS, _STAND_INS = "[]-", "\u2045\u2046\u2043"
#: HiGHS prepares a model for its own solver. These keep as many of the numbers as it allows.
_OPTIONS = {"small_matrix_value": 1e-12} | dict.fromkeys(
    ("large_matrix_value", "infinite_cost", "infinite_bound"), math.inf
)
_REMARK = re.compile(r"^(ERROR|WARNING):\s*+(.*+)(?:\n *+--> .*:(\d++):\d++$)?((?:\n[ \d]*+[|=].*+)*+)", re.MULTILINE)
_NUMBER = r"[\d.]++(?:e[-+]?\d++)?+"
_BEFORE_CONSTRAINTS = re.compile(r"(?<!\S)(?:subject\s++to|such\s++that|s\.?t\.?)(?![\w.])", re.IGNORECASE)
_AFTER_CONSTRAINTS = re.compile(r"^[ \t]*+(?:bounds?|end)[ \t]*+$", re.IGNORECASE | re.MULTILINE)
#: It passes over comments, right-hand sides and exponents.
_LEFT_CONSTANT = re.compile(rf"\\.*+|[<>=^][-+\s]*+{_NUMBER}|(?<![^-+:\s])({_NUMBER})\s*+[-+<>=]", re.IGNORECASE)
_SHOWN = str.maketrans(_STAND_INS, _SIGNS)


def read_lp(source: Source) -> ProblemFile:
    read = _parse(source)
    lp, pairs = read.lp_, read.hessian_
    check_size(source, lp.num_col_, max(lp.num_row_, len(pairs.value_), len(lp.a_matrix_.value_)))
    names = [name.translate(_SHOWN) for name in lp.col_names_]
    if not names:
        raise source.error("The model has no variables.")
    kinds = [kind.name for kind in lp.integrality_] or ["kContinuous"] * len(names)
    domains: dict[Hashable, Domain] = {}
    for name, kind, low, high in zip(names, kinds, lp.col_lower_, lp.col_upper_, strict=True):
        if kind not in ("kInteger", "kContinuous"):
            raise source.error(f"The variable {quote(name)} is semi-continuous. Write it with a binary variable.")
        domains[name] = Domain(Kind.INTEGER if kind == "kInteger" else Kind.CONTINUOUS, low, high)
    objective = [(lp.offset_, ()), *((float(c), (name,)) for c, name in zip(lp.col_cost_, names, strict=True))]
    # The objective has x'Qx/2, and one triangle of Q is given.
    objective += [(c / 2 if i == j else c, (names[j], names[i])) for i, j, c in _entries(pairs) if c]
    rows: list[list[Any]] = [[] for _ in range(lp.num_row_)]
    for row, column, coefficient in _entries(lp.a_matrix_):
        rows[row].append((coefficient, (names[column],)))
    titles = [name.translate(_SHOWN) for name in lp.row_names_]
    if len({*titles} - {""}) < len(rows):
        titles = [f"c{number}" for number in range(1, len(rows) + 1)]
    constraints = [*map(Constraint, titles, map(tuple, rows), lp.row_lower_, lp.row_upper_)]
    problem = Model(domains, tuple(objective), lp.sense_.name == "kMaximize", constraints).problem(source.conversion)
    if constraints:
        counted = "includes penalties for" if source.conversion.penalty else "takes no notice of"
        source.notes.append(f"The cost {counted} the model's constraints ({len(constraints)} such).")
    return ProblemFile(problem, notes=tuple(source.notes))


def _entries(matrix: Any) -> Iterator[tuple[int, int, float]]:
    """Rows, columns and values of one that is stored by columns."""
    starts, rows, values = matrix.start_, matrix.index_, matrix.value_
    for column in range(len(starts) - 1):
        yield from ((rows[at], column, values[at]) for at in range(starts[column], starts[column + 1]))


def _parse(source: Source) -> Any:
    highs = require("highspy", "lp", "Reading an LP file").Highs()
    with tempfile.TemporaryDirectory() as folder:
        path, log_path = Path(folder, "model.lp"), Path(folder, "log")
        hidden = str.maketrans(_SIGNS, _STAND_INS)
        path.write_text(_INDEX.sub(lambda index: index[0].translate(hidden), source.text), encoding="utf-8")
        for name, value in (_OPTIONS | {"log_to_console": False, "log_file": str(log_path)}).items():
            highs.setOptionValue(name, value)
        status = highs.readModel(str(path))
        highs.setOptionValue("log_file", "")
        log = _REMARK.findall(log_path.read_text(encoding="utf-8", errors="replace").translate(_SHOWN))
    # Most of its warnings say that it has left something out.
    faults = [remark for remark in log if "the coefficients are summed" not in remark[3]]
    if unseen := [remark for remark in faults if remark[1].endswith("not shown")]:
        _refuse_left_constants(source)
        faults = [remark for remark in faults if remark not in unseen]
    if faults or status.name == "kError":
        raise _fault(
            source, *min(faults, key=lambda remark: remark[0], default=("", "it cannot be parsed", "", ""))[1:]
        )
    return highs.getModel()


def _refuse_left_constants(source: Source) -> None:
    """HiGHS ignores them. It shows only its first warnings, and harmless ones may have crowded this one out."""
    if start := _BEFORE_CONSTRAINTS.search(source.text):
        stop = _AFTER_CONSTRAINTS.search(source.text, start.end())
        for found in _LEFT_CONSTANT.finditer(source.text, start.end(), stop.start() if stop else len(source.text)):
            if found[1]:
                line = source.text.count("\n", 0, found.start()) + 1
                raise source.error(f"Move the constant {quote(found[1])} to the constraint's right-hand side.", line)


def _fault(source: Source, message: str, line: str, details: str) -> FileError:
    advice = "".join(f"; {help}" for help in re.findall(r"= help: (.*)", details))
    if "quadratic constraints" in message:
        advice = ". In Python, pass the QuadraticProgram or dimod's model itself"
    return source.error(f"HiGHS does not read this LP file as it stands: {message}{advice}.", int(line or 0) or None)
