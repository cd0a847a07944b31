# The usual build on emulated x86-64 processors: one without AVX-512, and one without any AVX.
default_build
install_anew "$PYTHON" "${KERNEL_TESTS_NEED[@]}"
export PYTHONPATH=.
unset OPENBLAS_CORETYPE  # it would make NumPy use the real processor's instructions
qemu-x86_64 -cpu Haswell "$VIRTUAL_ENV/bin/python" ci/installed.py openmp | grep "'backend': 'avx2'"
qemu-x86_64 -cpu Nehalem "$VIRTUAL_ENV/bin/python" ci/installed.py openmp | grep "'backend': 'baseline'"
qemu-x86_64 -cpu Nehalem "$VIRTUAL_ENV/bin/python" -m pytest "${KERNEL_TESTS[@]}" -k baseline
