# A clean build of every instruction set, its time and size, and the wheel after auditwheel has bundled OpenMP into it.
rm -rf wheels repaired
install_anew "$PYTHON" auditwheel patchelf
time pip wheel --quiet --no-cache-dir --no-deps --wheel-dir wheels "$SDIST"
auditwheel repair --wheel-dir repaired wheels/*.whl
du --apparent-size --human-readable wheels/*.whl repaired/*.whl
[ "$(stat --format=%s repaired/*.whl)" -lt 10000000 ]

install_anew "$PYTHON" repaired/*.whl pytest hypothesis mpmath threadpoolctl scikit-learn lightgbm torch==2.13.0
python "$ROOT/ci/installed.py" openmp
unpack bundled
rm -r fastloss  # so that the tests import the wheel's, whose OpenMP is now a second one in the process
python -m pytest -q tests/losses/test_runtime.py tests/robustness/test_concurrency.py
