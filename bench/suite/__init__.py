"""What the benchmarks' scripts share, and the parts of `make bench`."""
