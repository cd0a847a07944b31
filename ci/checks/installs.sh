# From the sdist, a wheel built from it and a git URL (the last commit), on each Python; then with the oldest NumPy.
# One instruction set is enough here, since wheel.sh builds them all.
export FASTLOSS_TARGETS=baseline

works() {
    python "$ROOT/ci/installed.py" openmp
}

for version in 3.13 3.12 3.11; do
    interpreter=$(PYENV_VERSION=$version "python$version" -c "import sys; print(sys.executable)")
    install_anew "$interpreter" "$SDIST" --no-cache-dir
    works
    rm -rf wheels
    pip wheel --quiet --no-cache-dir --no-deps --wheel-dir wheels "$SDIST"
    install_anew "$interpreter" "git+file://$ROOT" --no-cache-dir
    works
    pip install --quiet "fastloss[cli]"  # the installed package's extra
    printf 'y,p\n1,3\n' > rows.csv
    fastloss evaluate rows.csv --true y --pred p --loss mse --format csv | grep ",mse,4"
    install_anew "$interpreter" wheels/*.whl
    works
done

oldest=$(python -c "import importlib.metadata as m; print(m.requires('fastloss')[0].replace('>=', '=='))")
pip install --quiet "$oldest" "${KERNEL_TESTS_NEED[@]}"
works
unpack oldest
rm -r fastloss  # so that the tests import the wheel's
python -m pytest "${KERNEL_TESTS[@]}"
