"""Benchmarks beside the peers. docs/benchmarks.md gives the method."""
