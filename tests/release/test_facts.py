"""Constants, names and fields of each earlier release hold, and so do its settings and results."""

import json
from dataclasses import asdict

from facts import Facts
from harness import DROP_IN, PLAIT, ROOT
from releases import RECORDED, assert_kept
from suite import results

# Every word and unit that 1.0 takes, and the ends of its ranges.
SPELLINGS = {
    "TRANSPORTS": ["all", "shm,tcp", "shm tcp", "^verbs"],
    "DETECT_MEMORY": ["auto", "off"],
    "STAGING_SIZE": ["1m", "1g"],
    "TCP_FAMILY": ["any", "ipv4"],
    "TCP_STREAMS": ["1", "8"],
    "TCP_ZERO_COPY": ["on", "off", "yes", "no", "true", "false", "1", "0"],
    "LOG": ["off", "error", "warn", "info", "debug"],
    "SPIN": ["0", "1h"],
    "PROGRESS_CPU": ["auto", "0", "1023"],
    "FRAGMENT_SIZE": ["auto", "256"],
    "RENDEZVOUS_THRESHOLD": ["auto", "64k"],
    "UNEXPECTED_LIMIT": ["1m"],
    "VERBS_TIMEOUT": ["1ms", "1h"],
    "VERBS_GID_INDEX": ["auto", "0", "255"],
    "VERBS_CACHE_SIZE": ["0"],
}
QUANTITIES = {
    ("WINDOW_SIZE", "bytes"): {"65536": 65536, "64 KiB": 65536, "1.5 MB": 3 << 19, "1g": 1 << 30},
    ("PEER_TIMEOUT", "nanoseconds"): {
        "10000us": 10**7,
        "10ms": 10**7,
        "2 s": 2 * 10**9,
        "1.5 min": 90 * 10**9,
        "24h": 86400 * 10**9,
    },
}


class Recorded(Facts):
    def check(self, holding: set[str], of_drop_in: bool) -> None:
        assert_kept(self, "facts.txt", holding, "drop-in ", of_drop_in)

    def test_constants_names_and_fields(self) -> None:
        self.check(self.of_plait(), of_drop_in=False)

    def test_the_drop_in_has_its_symbols(self) -> None:
        if not DROP_IN.exists():
            self.cannot_run("needs the drop-in, and so libucx-dev")
        self.check(self.of_drop_in(), of_drop_in=True)

    def setting(self, name: str, text: str) -> dict[str, object]:
        shown = self.execute(PLAIT, "info", "--json", settings={f"PLAIT_{name}": text})
        return dict(json.loads(shown.stdout)["settings"][f"PLAIT_{name}"])

    def test_settings_take_their_values(self) -> None:
        for name, texts in SPELLINGS.items():
            for text in texts:
                self.assertEqual(self.setting(name, text)["origin"], "environment")
        for (name, unit), values in QUANTITIES.items():
            for text, value in values.items():
                self.assertEqual(self.setting(name, text)[unit], value, text)

    def test_saved_benchmark_results_open_whole(self) -> None:
        for folder in (*RECORDED, ROOT / "docs/performance"):
            stored = json.loads((folder / "results.json").read_text())["sections"]
            loaded = results.load(folder / "results.json")
            self.assertTrue(stored)
            self.assert_within(stored, {name: asdict(one) for name, one in loaded.items()})

    def assert_within(self, stored: object, loaded: object) -> None:
        """A later release may add fields."""
        if isinstance(stored, dict) and isinstance(loaded, dict):
            for name, value in stored.items():
                self.assertIn(name, loaded)
                self.assert_within(value, loaded[name])
        elif isinstance(stored, list) and isinstance(loaded, list):
            for pair in zip(stored, loaded, strict=True):
                self.assert_within(*pair)
        else:
            self.assertEqual(stored, loaded)
