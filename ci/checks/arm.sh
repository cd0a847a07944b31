# Debian's Arm Python under QEMU builds the kernels, with the cross compiler, and runs their tests.
system=$WORK/arm-system
rm -rf "$system"
mmdebstrap --quiet --variant=extract --arch=arm64 --include=python3,libpython3-dev,libgomp1,libstdc++6 bookworm "$system"
"$PYTHON" -m pip install --quiet --target "$system/packages" --python-version 3.11 --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 setuptools Cython "${KERNEL_TESTS_NEED[@]}"

arm_python() {
    PYTHONPATH=".:$system/packages" qemu-aarch64 -cpu neoverse-n1 -L "$system" "$system/usr/bin/python3.11" "$@"
}

unpack arm
CC="aarch64-linux-gnu-gcc -idirafter $system/usr/include" arm_python setup.py --quiet build_ext --inplace
arm_python ci/installed.py openmp
arm_python -m pytest "${KERNEL_TESTS[@]}" -k baseline
OBJDUMP=aarch64-linux-gnu-objdump "$PYTHON" ci/vectorised.py fastloss/kernels
