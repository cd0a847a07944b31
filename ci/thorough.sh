#!/usr/bin/env bash
# Runs the named scripts of checks/, or all of them. docs/installing.md says what each does and needs.
# PYTHON is an interpreter with the `dev` extra. Set WORK to keep the builds in that folder.
set -euo pipefail
ROOT=$(realpath "$(dirname "$0")/..")
PYTHON=$("${PYTHON:-python}" -c "import sys; print(sys.executable)")
if [ -z "${WORK:-}" ]; then
    WORK=$(mktemp -d)
    trap 'rm -rf "$WORK"' EXIT
fi
[ $# -gt 0 ] || set -- installs fallbacks wheel clang sanitizers old-cpu arm abuse

rm -rf "$WORK/sdist"
"$PYTHON" -m build --quiet --sdist --outdir "$WORK/sdist" "$ROOT"
SDIST=$(echo "$WORK"/sdist/*.tar.gz)
export ROOT PYTHON WORK SDIST

cd "$WORK"
failed=()
for check in "$@"; do
    echo "=== $check"
    bash -euo pipefail -c 'source "$ROOT/ci/common.sh"; source "$ROOT/ci/checks/$0.sh"' "$check" || failed+=("$check")
done
echo "=== $(($# - ${#failed[@]})) of $# checks passed${failed[*]:+; failed: ${failed[*]}}"
[ ${#failed[@]} -eq 0 ]
