"""Benchmarks beside the peers. bench/README.md gives the method."""
