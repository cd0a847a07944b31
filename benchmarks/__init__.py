"""The benchmark suite. `python -m benchmarks --help` lists its commands, and docs/performance.md gives its method."""
