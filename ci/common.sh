# What the scripts in checks/ share. They start in $WORK, outside the checkout, and build from $SDIST.

export FASTLOSS_REQUIRE=openmp

# The tests that reach the kernels, less those that start another process or need a large library.
KERNEL_TESTS=(
    -q -p no:cacheprovider tests/losses tests/derivatives tests/evaluation tests/inputs/test_arrays.py
    --ignore tests/losses/test_other_libraries.py --ignore tests/losses/test_runtime.py
)
KERNEL_TESTS_NEED=(numpy pytest hypothesis mpmath)

# install_anew PYTHON PIP_ARGUMENT...: into a new virtual environment, which becomes the active one.
install_anew() {
    "$1" -m venv --clear "$WORK/venv"
    source "$WORK/venv/bin/activate"
    pip install --quiet "${@:2}"
}

# unpack NAME: a new copy of the sources, which becomes the current folder.
unpack() {
    rm -rf "${WORK:?}/$1"
    mkdir "$WORK/$1"
    cd "$WORK/$1"
    tar --extract --strip-components=1 --file "$SDIST"
}

# compile NAME: as unpack, with the kernels built in place.
compile() {
    unpack "$1"
    "$PYTHON" setup.py --quiet build_ext --inplace
}

# default_build: enter a copy with the kernels as they are usually built, which the checks share.
default_build() {
    if [ "$WORK/default/build/done" -nt "$SDIST" ]; then
        cd "$WORK/default"
    else
        compile default
        touch build/done
    fi
}
