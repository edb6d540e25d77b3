"""The program in openshmem.c, on the OpenSHMEM of Debian's Open MPI."""

import itertools

from jobs import TRANSPORTS, InteropTest


class OpenShmem(InteropTest):
    def test_every_part(self) -> None:
        launcher = self.installed("oshrun", "openmpi-bin")
        program = self.built("openshmem", "libopenmpi-dev")
        if "ASAN_OPTIONS" in self.foreign:
            # The symmetric heap's usual address lies in AddressSanitizer's shadow.
            self.foreign["OMPI_MCA_sshmem_base_start_address"] = hex(0x2000_0000_0000)
        for transport, ranks in itertools.product(TRANSPORTS, (2, 4)):
            with self.subTest(transport=transport, ranks=ranks):
                outcome = self.launch(
                    launcher, ranks, program, transport=transport, least_bytes=3_600_000
                )
                parts = ["transfers", "atomics", "locks", "collectives"]
                self.assertEqual(outcome.stdout.split(), parts)
