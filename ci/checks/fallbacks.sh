# Without OpenMP the kernels are serial, and without a compiler there are none. Each build says so, or fails if strict.
export FASTLOSS_TARGETS=baseline

printf '#!/bin/sh\ncase "$*" in *-fopenmp*) exit 1 ;; esac\nexec cc "$@"\n' > cc-without-openmp
chmod +x cc-without-openmp

# degrades COMPILER KIND MESSAGE
degrades() {
    export CC=$1
    install_anew "$PYTHON" "${KERNEL_TESTS_NEED[@]}"
    if pip install --no-cache-dir "$SDIST" &> install.log; then
        echo "A strict build fell back." >&2
        exit 1
    fi
    grep "$3.*FASTLOSS_REQUIRE" install.log
    FASTLOSS_REQUIRE="" pip install --verbose --no-cache-dir "$SDIST" &> install.log
    grep "$3" install.log
    python "$ROOT/ci/installed.py" "$2"
}

degrades "$WORK/no-such-compiler" numpy "NumPy alone"
degrades "$WORK/cc-without-openmp" serial "no OpenMP"
unpack serial
rm -r fastloss  # so that the tests import the installed one
python -m pytest "${KERNEL_TESTS[@]}" -k baseline
