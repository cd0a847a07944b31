# The tools come from .venv if it is there, and otherwise from the active environment.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
SHELL := bash

.PHONY: demo test bench lint build thorough

demo:
	python examples/demo.py

test:
	python -m pytest

bench:
	python -m benchmarks run

lint:
	ruff check
	ruff format --check
	cython-lint fastloss/kernels/*.pyx fastloss/kernels/*.pxi
	mypy

# Needed after a change to a formula or a kernel.
build:
	python setup.py --quiet build_ext --inplace

# Installs, other compilers and processors, sanitizers and abuse: see docs/installing.md.
thorough:
	bash ci/thorough.sh $(CHECKS)
