"""What the program that started this process says of the job, and whether the MPI library can join that job."""

import os
import re

#: The variables with a rank's number and the count of ranks on its node.
_LOCAL_VARIABLES = (
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
)
#: Those with a count of processes. An mpiexec may itself run under Slurm, so the first that is set decides.
#: SLURM_NTASKS is not among them: a batch script has it too, and may well start one process.
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PALS_LOCAL_SIZE", "SLURM_STEP_NUM_TASKS")


def place_on_node() -> tuple[int, int]:
    """This process's number among those on its node, and their count."""
    env = os.environ
    for rank, size in _LOCAL_VARIABLES:
        if rank in env and size in env:
            return int(env[rank]), int(env[size])
    if all(name in env for name in ("SLURM_LOCALID", "SLURM_NODEID", "SLURM_STEP_TASKS_PER_NODE")):
        runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", env["SLURM_STEP_TASKS_PER_NODE"])  # Such as "4(x2),3".
        sizes = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
        return int(env["SLURM_LOCALID"]), sizes[int(env["SLURM_NODEID"])]
    return 0, 1


def check_library(version: str) -> None:
    """Before MPI starts, with its ``Get_library_version``: an MPICH built without PMIx would abort the process."""
    only_pmix = "PMIX_NAMESPACE" in os.environ and not os.environ.keys() & {"PMI_FD", "PMI_PORT"}
    configured = re.search(r"^MPICH configure:.*", version, re.MULTILINE)
    if only_pmix and configured and not re.search("pmix", configured[0], re.IGNORECASE):
        raise RuntimeError(
            "This job was started through PMIx, as by Open MPI's mpiexec or srun --mpi=pmix, but mpi4py has loaded "
            f"{_name(version)}, which was built without it. {_remedy(version)}"
        )


def check_size(size: int, version: str) -> None:
    """After MPI has started. A library that does not understand its launcher makes each process a job of one rank."""
    variable = next((name for name in _SIZE_VARIABLES if os.environ.get(name, "").isdecimal()), None)
    if size == 1 and variable and (count := int(os.environ[variable])) > 1:
        raise RuntimeError(
            f"{count} processes were started ({variable}), but {_name(version)} has not joined them, so each would "
            f"run the whole job. {_remedy(version)}"
        )


def _name(version: str) -> str:
    return " ".join(re.split(r"[,\n\0]", version)[0].replace("Version:", "").split())


def _remedy(version: str) -> str:
    slurm = f", or srun --mpi={'pmix' if 'Open MPI' in version else 'pmi2'}" if "SLURM_JOB_ID" in os.environ else ""
    return f"Use that library's own mpiexec{slurm}, or set MPI4PY_LIBMPI to the libmpi that belongs to this launcher."
