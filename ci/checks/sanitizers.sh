# The kernel and abuse tests under AddressSanitizer and UndefinedBehaviorSanitizer. Every set has the same source.
flags="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
FASTLOSS_TARGETS=baseline CC="gcc $flags" compile sanitizers

# The C++ library has to be there from the start, or ASan cannot intercept other extensions' exceptions.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
export LD_PRELOAD PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1
# ASan holds freed memory back, which the test of leaks would count.
"$PYTHON" -m pytest "${KERNEL_TESTS[@]}" tests/robustness --capture=sys -k "baseline and not leak"
