"""The flags that every simulating command takes, declared once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from ..options import BACKENDS, STRATEGIES, Options

Item = TypeVar("Item")
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]

_BUDGET, _PLAN, _RUN = "Memory and accuracy", "Planning", "Running"


def flag(name: str, metavar: str | None, panel: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, rich_help_panel=panel, help=help, show_default=False)


@dataclasses.dataclass(frozen=True)
class RunFlags:
    """A field that is named like one of ``Options`` becomes that option; ``None`` leaves its default."""

    memory: Annotated[
        str | None, flag("--memory", "SIZE", _BUDGET, "Peak on the device, as in 8GiB. Default: most of what is free.")
    ] = None
    host_memory: Annotated[
        str | None, flag("--host-memory", "SIZE", _BUDGET, "Host memory that a GPU run may spill to. Default: none.")
    ] = None
    tolerance: Annotated[
        float | None, flag("--tolerance", "X", _BUDGET, "Wanted relative error of the result. Default: 1e-3.")
    ] = None
    no_estimate: Annotated[
        bool, flag("--no-estimate", None, _BUDGET, "Skip the extra work that measures the error.")
    ] = False
    compress_above: Annotated[
        int | None, flag("--compress-above", "K", _PLAN, "Compress every intermediate of more than 2^K elements.")
    ] = None
    strategy: Annotated[
        str | None, flag("--strategy", "NAME", _PLAN, f"How to fit the budget: {', '.join(STRATEGIES)}.")
    ] = None
    machine: Annotated[
        str | None, flag("--machine", "NAME", _PLAN, "Plan for a named card, such as h100, instead of this machine.")
    ] = None
    ranks: Annotated[int | None, flag("--ranks", "N", _PLAN, "Plan for so many MPI ranks that share a state.")] = None
    link: Annotated[
        str | None, flag("--link", "SIZE", _PLAN, "Plan for ranks that each send this much in a second, as in 25GB.")
    ] = None
    plan_only: Annotated[bool, flag("--plan-only", None, _PLAN, "Print the plan and allocate nothing.")] = False
    save_plan: Annotated[Path | None, flag("--save-plan", "FILE", _PLAN, "Save the plan.")] = None
    plan_file: Annotated[Path | None, flag("--plan", "FILE", _PLAN, "Run a saved plan.")] = None
    backend: Annotated[str | None, flag("--backend", "NAME", _RUN, f"One of {', '.join(BACKENDS)}.")] = None
    seed: Annotated[int | None, flag("--seed", "N", _RUN, "The same seed, plan and device repeat a result.")] = None
    threads: Annotated[int | None, flag("--threads", "N", _RUN, "CPU threads to use.")] = None
    compressible_memory: Annotated[
        bool, flag("--compressible-memory", None, _RUN, "Ask the GPU for hardware-compressible memory.")
    ] = False
    checkpoint: Annotated[
        Path | None, flag("--checkpoint", "PATH", _RUN, "Keep finished parts here, and resume from them.")
    ] = None
    mpi: Annotated[bool, flag("--mpi", None, _RUN, "Share the work among MPI ranks. Rank 0 prints.")] = False
    json: JsonFlag = False

    def options(self) -> dict[str, Any]:
        """Checked keyword arguments for the library."""
        named = {field.name: getattr(self, field.name, None) for field in dataclasses.fields(Options)}
        options = {name: value for name, value in named.items() if value is not None}
        options["estimate"] = not self.no_estimate
        Options.of(**options)
        return options


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of ``RunFlags``, and of any other dataclass, in place of the command's keyword for it."""
    own = inspect.signature(command).parameters
    kinds: dict[str, Any] = {
        name: own[name].annotation for name in own if dataclasses.is_dataclass(own[name].annotation)
    }
    groups = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}
    shown = (each for name in own for each in (groups[name].values() if name in groups else [own[name]]))
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in shown]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        made = {name: kinds[name](**{field: arguments.pop(field) for field in groups[name]}) for name in groups}
        if "flags" in made and made["flags"].mpi:
            from ..cluster import ranks

            ranks.start()
        command(**made, **arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def parse_list(text: str, convert: Callable[[str], Item], flag: str, example: str) -> list[Item]:
    try:
        return [convert(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise typer.BadParameter(f"{flag} takes a list such as {example}, not {text!r}.") from None
