"""The jobs that run under mpirun."""

from collections.abc import Iterator
from dataclasses import replace

from jobs import ROOT, Job
from suites import Build

# Any number of ranks on one machine, through its shared memory alone, whoever the user is.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm_rsh_agent": "false",
    "MPIEXEC_TIMEOUT": "300",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def mpi_jobs(plain: Build) -> Iterator[Job]:
    """Each mpirun runs alone, since beside other jobs every message would wait for a core."""
    build = replace(plain, environment={**plain.environment, **OPEN_MPI})
    scattering = ROOT / "examples/scattering"

    def on(ranks: int, job: Job) -> Job:
        command = ["mpirun", "-n", str(ranks), *job.command]
        return replace(job, name=f"{job.name} on {ranks}", command=command, alone=True)

    job = build.pytest_job("mpi/ranks", [], ROOT / "tests/mpi/ranks")
    arguments = job.command[job.command.index("pytest") + 1 :]
    command = ["python3", ROOT / "tests/mpi/on_each_rank.py", *arguments]
    for ranks in (1, 2, 3, 4):
        yield on(ranks, replace(job, command=command))
        yield on(ranks, build.job("mpi_interface", "mpi_interface"))
    # The fewest that form a grid of more than one row.
    about_layout = "same_right or any_order or pivot or shares or promise or singular or non_finite"
    yield on(6, replace(job, command=[*command, "-k", about_layout]))
    yield on(3, build.job("mpi_module", "mpi_module"))
    yield on(2, build.job("mpi_benchmark", "mpi_benchmark", "150", "1"))
    yield on(2, build.job("mpi_scattering", "mpi_scattering", "300", "8"))
    for script in ("distributed.py", "sweep.py"):
        yield on(2, build.job(script, "python3", scattering / script, "--n=300", "--ka=8"))
    yield build.job("mpi_estimators", "mpi_estimators")
    yield from build.pytest_suite("mpi")
