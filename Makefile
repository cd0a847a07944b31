# The tools come from .venv if it is there, and otherwise from the active environment.
BIN := $(wildcard .venv/bin/)

.PHONY: demo test bench lint build thorough

demo:
	$(BIN)python examples/demo.py

test:
	$(BIN)python -m pytest

bench:
	$(BIN)python -m benchmarks run

lint:
	$(BIN)ruff check
	$(BIN)ruff format --check
	$(BIN)cython-lint fastloss/kernels/*.pyx fastloss/kernels/*.pxi
	$(BIN)mypy

# Needed after a change to a formula or a kernel.
build:
	$(BIN)python setup.py --quiet build_ext --inplace

# Installs, other compilers and processors, sanitizers and abuse: see docs/installing.md.
thorough:
	PYTHON=$(BIN)python bash ci/thorough.sh $(CHECKS)
