# Builds and runs the programs of docs/installing.md and docs/c.md, as those pages say to.
# shellcheck shell=bash
#
# The caller sets `snippets` to the folder of the docs' named blocks, and works in an empty folder.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# cache_entry BUILD NAME
cache_entry() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }

# new_project FOLDER FILE...: makes a folder with these of the docs' blocks.
new_project() {
  local folder=$1 file
  shift
  mkdir "$folder"
  for file; do cp "${snippets:?}/$file" "$folder"; done
}

# translate FOLDER LANGUAGE SUFFIX: makes a project one of that language alone.
translate() { sed -i "s/CXX/$2/; s/app\.cpp/app.$3/" "$1/CMakeLists.txt"; }

# expect_trained WHAT COMMAND...: the command prints an accuracy of at least 0.99.
expect_trained() {
  local what=$1 output
  shift
  output=$("$@") || fail "$what did not run"
  [[ $output =~ accuracy\ (1|0\.99[0-9]*)$ ]] || fail "$what printed: $output"
  echo "$what: $output"
}

# use_cmake FOLDER OPTION...: builds and runs the project there.
use_cmake() {
  local folder=$1
  shift
  quietly cmake -S "$folder" -B "$folder/build" -G Ninja "$@"
  quietly cmake --build "$folder/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
  expect_trained "$folder" env -C "$folder" build/app
}

# use_pkg_config FOLDER SCRIPT SOURCE
use_pkg_config() {
  new_project "$@"
  quietly env -C "$1" sh "$2"
  expect_trained "$1" env -C "$1" ./app
}

# use_prefix PREFIX [LIBSTDC++]: trains from an installed lamina in each way. Those that use
# pkg-config take the system's own compilers and this libstdc++, where they may be older.
use_prefix() {
  local prefix=$1 oldest=${2:-}

  new_project cpp-with-cmake find_package/CMakeLists.txt app.cpp
  use_cmake cpp-with-cmake -DCMAKE_PREFIX_PATH="$prefix"
  new_project c-with-cmake find_package/CMakeLists.txt app.c
  translate c-with-cmake C c
  use_cmake c-with-cmake -DCMAKE_PREFIX_PATH="$prefix"

  mkdir oldest
  [[ -z $oldest ]] || ln -s "$oldest" oldest/libstdc++.so.6
  local -x PKG_CONFIG_PATH LD_LIBRARY_PATH=$PWD/oldest PATH=${oldest:+/usr/bin:}$PATH
  PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name lamina.pc)")
  use_pkg_config cpp-with-pkg-config pkg-config.sh app.cpp
  use_pkg_config c-with-pkg-config c.sh app.c

  # An exception crosses from the library to a program of the other compiler.
  mkdir -p unwritable/rings.safetensors
  [[ $(env -C unwritable ../cpp-with-pkg-config/app 2>&1 || echo "status $?") == *"rings.safetensors"*"status 1" ]] ||
    fail "the program did not catch lamina's error"

  quietly "$prefix/bin/lamina" generate circles --out rings.csv
  quietly "$prefix/bin/lamina" train rings.csv --target y --epochs 2
}
