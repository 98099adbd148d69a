#!/bin/sh
# lint.sh BUILD: runs every linter, and fails if any objects. lint.sh --format: rewrites the code's layout.
set -u
cd "$(dirname "$0")/.."

# Other versions lay out a few constructs differently, and have other checks.
clang_format=$(command -v clang-format-14 || echo clang-format)
clang_tidy=$(command -v clang-tidy-14 || echo clang-tidy)

c_files() {
    find include src tests examples scripts -name "$1" -not -path 'tests/compatibility/docs-*' | sort
}

# A kernel is checked once for each instruction set, since that is how often the build compiles it.
tidy() {
    unbuilt=^tests/backend/gpu/cuda/
    ! grep -q /tests/backend/gpu/cuda/ "$1/compile_commands.json" || unbuilt='^$'
    c_files '*.c' | grep -v -e "$unbuilt" -e ^tests/compatibility/ | # tests compile those, with files of their own
        xargs -n 1 -P "$(nproc)" "$clang_tidy" -p "$1" --quiet --extra-arg=-fno-caret-diagnostics
}

# Between them, these files hold or include all the code that is only for Arm.
tidy_for_arm() {
    "$clang_tidy" --quiet src/base/os/machine.c src/base/os/pool.c src/backend/cpu/kernels/dot/gemm_int8.c -- \
        --target=aarch64-linux-gnu -std=c11 -Wall -Wextra -Wno-missing-field-initializers -Werror \
        -fno-caret-diagnostics -D_GNU_SOURCE -Iinclude -Isrc -DSIMD_NEON "$@"
}

if [ "$1" = --format ]; then
    "$clang_format" -i $(c_files '*.[ch]') && .venv/bin/ruff format
    exit
fi

status=0
"$clang_format" --dry-run --Werror $(c_files '*.[ch]') || status=1
.venv/bin/ruff format --check || status=1
.venv/bin/ruff check || status=1
.venv/bin/mypy || status=1
tidy "$1" || status=1
tidy_for_arm && tidy_for_arm -march=armv8.2-a+dotprod -DSIMD_NEONDOT || status=1
exit $status
