# The kernels as Clang builds them, with LLVM's OpenMP.
CC=clang compile clang
PYTHONPATH=. "$PYTHON" ci/installed.py openmp
"$PYTHON" -m pytest "${KERNEL_TESTS[@]}" -k "not numpy"
"$PYTHON" -m pytest -q tests/robustness/test_concurrency.py -k "not numpy"
