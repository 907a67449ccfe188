#!/usr/bin/env bash
# Usage: tests/package/quick.sh BUILD
#
# Installs a build, moves the prefix, and trains from it in C++, in C and on the command line.

set -euo pipefail
source=$(realpath "$(dirname "$0")/../..") build=$(realpath "$1")
snippets=$build/tests/docs/named
# shellcheck source=tests/package/consumers.sh
source "$source/tests/package/consumers.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# By component, which leaves the manifest of a real install as it is.
for component in library cuda development program mpi; do
  quietly cmake --install "$build" --prefix "$work/first" --component lamina_$component
done
mv first prefix
library=$(find "$work/prefix" -name liblamina.so)

! grep -rIlF -e "$source" -e "$build" -e "$work" prefix || fail "these files hold absolute paths"
! grep -rl '^#include "lamina/mpi.h"' prefix/include || fail "these headers would make everyone need MPI"
! grep -rhE --exclude=mpi.h '^#include *[<"]' prefix/include | grep -vE '"lamina/|<\w+>|<std\w+\.h>' ||
  fail "the headers include more than the standard library"
[[ $(objdump --private-headers "$library") =~ SONAME\ +liblamina\.so\.[0-9]+\.[0-9]+ ]] ||
  fail "the soname has no version"
[[ $(ldd prefix/bin/lamina) == *"=> $work/prefix/"* ]] || fail "the program takes another library"

use_prefix "$work/prefix" "$(cache_entry "$build" LAMINA_SYSTEM_LIBSTDCXX)"

# It must at least configure as a subproject, even of one in C, and need less there.
new_project fetch fetch/CMakeLists.txt app.c
translate fetch C c
quietly cmake -S fetch -B fetch/build -G Ninja -DFETCHCONTENT_SOURCE_DIR_LAMINA="$source" \
  -DLAMINA_CUDA=OFF -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,CLI11,benchmark}=ON

if [[ $(cache_entry "$build" LAMINA_CUDA) == ON ]]; then
  # The emulator's driver says that there may be a GPU, so the library opens its backend.
  mkdir driver
  ln -s "$build/emulated/libcuda.so.1" driver
  loaded=$(LD_LIBRARY_PATH=$work/driver LD_DEBUG=libs prefix/bin/lamina info 2>&1)
  grep -q "calling init: $work/prefix/.*/liblamina_cuda.so" <<<"$loaded" ||
    fail "the installed CUDA backend was not opened"
fi
