#!/usr/bin/env bash
# Usage: tests/package/exports.sh LIBRARY [CUDA_BACKEND]
#
# The library exports what its headers declare, and no more; the references name all of that.

set -euo pipefail
library=$1 backend=${2:-}
faults=0

# expect_none WHAT: fails the test if its input has any lines.
expect_none() {
  local lines
  lines=$(cat)
  [[ -z $lines ]] || { printf '%s:\n%s\n' "$1" "$lines" && faults=1; }
}

exports() { nm --dynamic --defined-only --demangle --format=just-symbols "$1"; }

# The name of each C function, and of each class and free function in the namespace lamina.
exported=$(exports "$library" |
  sed -E 's/^(typeinfo( name)?|vtable) for //; s/^lamina::(\w+).*/\1/' | sort -u)
declared=$(cat include/lamina/*.h | grep -vE '^ *(#|//)' | tr '\n' ' ' |
  grep -oP '(class|struct) LAMINA_API \K\w+|(?<!class |struct )LAMINA_(API|CALL) [^(;]*?\K\w+(?=\()' |
  sort -u)
expect_none "exported, but not marked in a header" < <(comm -23 <(echo "$exported") <(echo "$declared"))
expect_none "marked in a header, but not exported" < <(comm -13 <(echo "$exported") <(echo "$declared"))
expect_none "private, but exported" < <(exports "$library" | grep -E '^[^(]*::Impl\b')
expect_none "missing from the references for C and C++" < <(
  comm -23 <(echo "$declared") <(grep -ohE '\w+' docs/reference-{c,cpp}.md | sort -u))

if [[ $backend ]]; then
  expect_none "exported by the CUDA backend" < <(exports "$backend" | grep -vx lamina_cuda_backend)
fi

for file in "$library" ${backend:+"$backend"}; do
  # cmake/runtime.cmake may copy functions of libstdc++, but never what a process must have once.
  expect_none "$file has its own copy of" < <(nm --defined-only --demangle --format=just-symbols "$file" |
    grep -xE '__cxa_(throw|get_globals)|std::(cout|terminate\(\)|locale::classic\(\)|(generic|system)_category.*)')
  expect_none "$file has a run path that searches the current folder" < <(
    objdump --private-headers "$file" | awk '/RPATH|RUNPATH/ { print $2 }' | grep -E '^:|::|:$')
done
exit $faults
