# The kernels as Clang builds them, with LLVM's OpenMP.
CC=clang compile clang
PYTHONPATH=. "$PYTHON" ci/installed.py openmp
"$PYTHON" -m pytest "${KERNEL_TESTS[@]}" tests/robustness -k "not numpy"
"$PYTHON" ci/vectorised.py fastloss/kernels
