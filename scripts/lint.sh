#!/bin/bash
# Runs every linter on every file that git does not ignore, and fails if any of them objects.
# Usage: lint.sh BUILD_FOLDER, from the root, with the tests configured in that folder.
set -euo pipefail

build=$1
failed=()

files() {
    local file
    git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
        [[ ! -e $file ]] || echo "$file"
    done
}

# Usage: check NAME COMMAND..., with the files on standard input.
check() {
    echo "== $1"
    xargs --delimiter='\n' "${@:2}" || failed+=("$1")
}

check clang-format clang-format --dry-run -Werror < <(files '*.c' '*.h')
# One file a process: clang-tidy 14 carries the analyzer's state over from one file to the next.
check clang-tidy -n 1 -P "$(nproc)" clang-tidy -p "$build" --quiet \
    --extra-arg=-fno-caret-diagnostics < <(files '*.c')
check shellcheck shellcheck --external-sources < <(files '*.sh' '*.bash' .ci/run tests/verbs/rxe-vm)
check "ruff check" ruff check --quiet --no-cache < <(files '*.py')
check "ruff format" ruff format --quiet --no-cache --diff < <(files '*.py')
check mypy mypy --strict --cache-dir "$build/mypy" < <(files '*.py')

if ((${#failed[@]} > 0)); then
    printf 'Failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
