"""What programs and scripts rely on and abidiff does not see, as one line for each fact."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from abi import code_of
from harness import BRIEFLY, DROP_IN, PATIENCE_SECONDS, PLAIT, ROOT, ToolTest, results
from releases import evaluate, exported

# What is compiled into programs, besides the constants.
INLINED = [
    "plait_bytes((void *)4096, 5).data",
    "plait_bytes((void *)4096, 5).size",
    "plait_bytes_in(PLAIT_MEMORY_UNSTATED, NULL, 5).size",
    "plait_bytes_in(PLAIT_MEMORY_HOST, NULL, 5).size",
    "plait_bytes_in(PLAIT_MEMORY_CUDA, NULL, 5).size",
    "plait_bytes_in(PLAIT_MEMORY_CUDA, (void *)4096, 5).data",
    "plait_bytes_in(PLAIT_MEMORY_CUDA, NULL, (size_t)1 << 56).size",
    "plait_laid_out((plait_layout *)4096).data",
    "plait_laid_out((plait_layout *)4096).size",
    "__builtin_memcmp(&(plait_request)PLAIT_REQUEST_INIT, (char[512]){0}, sizeof(plait_request))",
    "(plait_team_options)PLAIT_INIT(plait_team_options).struct_size == sizeof(plait_team_options)",
]
NOT_CONSTANTS = re.compile(r"_H$|_INIT$|_VERSION_(MINOR|PATCH)$")
PATIENT = ("--timeout", str(PATIENCE_SECONDS))
# Between them, these print every field that needs no device.
MEASUREMENTS = [
    "tag-latency --transport shm --size 8 --memory host --verify",
    "tag-bandwidth --transport tcp --devices lo --size 1k --window 4 --threads 2",
    "allreduce --ranks 2 --size 8",
]


def fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from fields(f"{path}.{name}", member)
    elif isinstance(value, list):
        yield f"field {path} is a list"
        for element in value:
            yield from fields(f"{path}[]", element)
    else:
        kind = {bool: "boolean", str: "string"}.get(type(value), "number")
        yield f"field {path} is a {kind}"


class Facts(ToolTest):
    def of_headers(self) -> Iterator[str]:
        code = code_of(ROOT / "include")
        # abidiff holds the enumerators of the enums that have names.
        code = re.sub(r"typedef enum.*?;", "", code, flags=re.DOTALL)
        names = {
            name for name in re.findall(r"\bPLAIT_\w+", code) if not NOT_CONSTANTS.search(name)
        }
        for expression, value in evaluate([*names, *INLINED], "plait/plait.h").items():
            yield f"value {expression} = {value if abs(value) < 1 << 32 else hex(value % 2**64)}"

    def of_help(self) -> Iterator[str]:
        text = self.execute(PLAIT, "--help").stdout
        for command, rest in re.findall(r"^(?:Usage:)? +plait (\w+) (\[.*|-- .*)", text, re.M):
            yield f"command {command}"
            yield from (f"option {command} {option}" for option in re.findall(r"--\w+", rest))
        yield from (f"option perf {name}" for name in re.findall(r"^  (--\w+)", text, re.M))
        tests = text.partition("\nTests")[2].partition("\n\n")[0]
        yield from (f"test {name}" for name in re.findall(r"^  (\S+)", tests, re.M))

    def of_info(self) -> Iterator[str]:
        settings = {"PLAIT_DEVICES": "lo", "PLAIT_UNHEARD_OF": "1"}
        info = json.loads(self.execute(PLAIT, "info", "--json", settings=settings).stdout)
        for name, setting in info.pop("settings").items():
            yield f"setting {name}"
            yield from fields("info.settings.NAME", setting)
        yield from (f"transport {transport['name']}" for transport in info["transports"])
        # Whether there are any depends on the machine. tools.info holds their fields.
        info["obstacles"] = []
        source = (ROOT / "src/base/confinement.c").read_text()
        yield from (f"obstacle {name}" for name in re.findall(r'obstacle\)\{\s*"(.*?)"', source))
        yield from fields("info", info)

    def of_connection(self) -> Iterator[str]:
        server = self.start(PLAIT, "perf", "--listen", "127.0.0.1:0", *PATIENT)
        assert server.stderr
        place = server.stderr.readline().split()[-1]
        command = ("info", "--json", "--connect", place, *PATIENT)
        shown = self.execute(PLAIT, *command, settings={"PLAIT_TRANSPORTS": "tcp"})
        self.finish(server)
        yield from fields("info-connect", json.loads(shown.stdout))

    def of_measurements(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as scratch:
            for arguments in MEASUREMENTS:
                command = ("perf", *arguments.split(), "--json", *BRIEFLY, *PATIENT)
                shown = self.execute(PLAIT, *command, settings={"PLAIT_STATS_DIR": scratch})
                for result in results(shown):
                    yield from fields("perf", result)
            for path in Path(scratch).glob("plait-*-*.json"):
                stats = json.loads(path.read_text())
                yield f"value stats.format = {stats['format']}"
                yield from fields("stats", stats)

    def of_plait(self) -> set[str]:
        parts = (self.of_headers, self.of_help, self.of_info, self.of_connection)
        return {fact for part in (*parts, self.of_measurements) for fact in part()}

    def of_drop_in(self) -> set[str]:
        return {f"drop-in {symbol}" for symbol in exported(DROP_IN)}
