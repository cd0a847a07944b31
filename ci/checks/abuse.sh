# The long form of tests/robustness.
default_build
FASTLOSS_THOROUGH=1 "$PYTHON" -m pytest -q -ra --durations=5 -m "" tests/robustness
