"""Running a program that was linked with UCX on any release of it, or on the drop-in."""

import os
from dataclasses import dataclass
from pathlib import Path

from .commands import Settings, output_of, version_in

DROP_IN = "lib/plait/libucp.so.0"
UCX_SETTINGS = {
    "shm": {"UCX_TLS": "sm,self"},
    "tcp": {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"},
    "verbs": {"UCX_TLS": "rc"},
}


@dataclass(frozen=True)
class Ucx:
    title: str
    prefix: Path

    @property
    def loading(self) -> Settings:
        return {"LD_LIBRARY_PATH": str(self.prefix / "lib")}


def ucx_at(prefix: Path) -> Ucx:
    return Ucx(f"UCX {version_in(output_of([prefix / 'bin/ucx_info', '-v']))}", prefix)


def has_drop_in(build: Path) -> bool:
    return (build / DROP_IN).exists()


def drop_in(build: Path) -> Settings:
    """What the user preloads stays in front: a sanitizer's runtime has to be first."""
    libraries = [os.environ.get("LD_PRELOAD"), str(build / DROP_IN)]
    return {"LD_PRELOAD": ":".join(filter(None, libraries))}
