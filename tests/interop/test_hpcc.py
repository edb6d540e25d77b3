"""Debian's HPC Challenge benchmark, which checks its own results."""

from jobs import TRANSPORTS, InteropTest

# hpccinf.txt is read by position: the first word of each line, and the rest is comment.
INPUT = """\
A small problem
on a grid of 2 by 2
unused
8       write to the usual file
1       one order of matrix:
256
1       one block size:
32
0       ranks by rows
1       one grid:
2
2
16.0    largest scaled residual
1       one way to factor a panel:
2
1       one size at which recursion stops:
4
1       one number of subpanels:
2
1       one way to factor those:
1
1       one broadcast:
1
1       one depth of look-ahead:
1
2       both ways of swapping rows,
64      changing over here
0       L transposed
0       U transposed
1       equilibrate
8       alignment
The transposition test needs no other
0       orders
0
0       or block sizes
0
"""


class Hpcc(InteropTest):
    def test_success(self) -> None:
        launcher = self.installed("mpirun.openmpi", "openmpi-bin")
        program = self.installed("hpcc", "hpcc")
        for transport in TRANSPORTS:
            with self.subTest(transport=transport):
                folder = self.scratch()
                (folder / "hpccinf.txt").write_text(INPUT)
                self.launch(
                    launcher, 4, "-wdir", folder, program, transport=transport, least_bytes=10**7
                )
                report = (folder / "hpccoutf.txt").read_text()
                lines = report.splitlines()
                for line in ("Success=1", "HPL_N=256", "CommWorldProcs=4"):
                    self.assertIn(line, lines, report)
                self.assertNotIn("FAILED", report)
