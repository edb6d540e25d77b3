"""Building a program with any MPI, and the ways in which that MPI can run it on this host."""

import os
import re
from pathlib import Path

from .commands import Settings, output_of, version_in

# The programs pin their ranks themselves, so that every launcher places them alike.
LAUNCH = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
ON_UCX = {
    "OMPI_MCA_pml": "ucx",
    "OMPI_MCA_pml_ucx_tls": "any",
    "OMPI_MCA_pml_ucx_devices": "any",
    "OMPI_MCA_btl": "self",
}
ON_UCC = {**ON_UCX, "OMPI_MCA_coll_ucc_enable": "1", "OMPI_MCA_coll_ucc_priority": "100"}
# Each library reads its own of these, and so has only that one way between its ranks.
WAYS = {
    "shm": {
        "PLAIT_TRANSPORTS": "shm",
        "OMPI_MCA_btl": "self,vader",
        "UCX_TLS": "sm,self",
    },
    "tcp": {
        "PLAIT_TRANSPORTS": "tcp",
        "OMPI_MCA_btl": "self,tcp",
        "UCX_TLS": "tcp,self",
        "MPIR_CVAR_NOLOCAL": "1",
    },
}
ON_LOOPBACK = {
    "PLAIT_DEVICES": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "UCX_NET_DEVICES": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}


def launching(transport: str) -> Settings:
    return {**LAUNCH, **ON_LOOPBACK, **WAYS[transport]}


def launcher_of(compiler: Path) -> Path:
    return compiler.with_name(compiler.name.replace("mpicc", "mpirun"))


def build(compiler: Path, sources: list[Path], program: Path) -> None:
    """The wrappers of some packages name a compiler that they lack, or no run-time path."""
    own = os.environ.get("CC", "cc")
    command = [compiler, "-O2", "-D_GNU_SOURCE", *sources, "-o", program]
    command.append(f"-Wl,-rpath,{compiler.absolute().parents[1] / 'lib'}")
    output_of(command, 0, {"OMPI_CC": own, "MPICH_CC": own, **os.environ})


def configurations(compiler: Path) -> dict[str, Settings]:
    """By their titles, which end with the layer that carries the messages."""
    report = output_of([launcher_of(compiler), "--version"])
    version = version_in(report)
    if "HYDRA" in report:
        devices = output_of([compiler.with_name("mpichversion")])
        device = re.search(r"Device:\s*ch4:(.+)", devices)
        return {
            f"MPICH {version}, {module}": {"MPIR_CVAR_CH4_NETMOD": module}
            for module in (re.findall(r"\w+", device[1]) if device else [])
        } or {f"MPICH {version}": {}}
    parts = output_of([compiler.with_name("ompi_info"), "--parsable"])
    found = {f"Open MPI {version}, ob1": {"OMPI_MCA_pml": "ob1"}}
    if "mca:pml:ucx:" in parts:
        found[f"Open MPI {version}, ucx"] = ON_UCX
    if "mca:coll:ucc:" in parts:
        found[f"UCC in Open MPI {version}"] = ON_UCC
    return found
