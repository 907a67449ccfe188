# What the scripts share. Sourcing it moves to the repository's root.
# shellcheck shell=bash

set -euo pipefail
script=$(readlink -f "$0")
cd "$(dirname "$script")/.."
# Where scripts/setup puts GCC and CMake, if the system's are too old.
PATH=$PWD/.deps/bin:$PATH

say() { echo "${script##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the comment that opens the script, and exits with the status given.
usage() {
  sed -n '2,/^$/s/^# \?//p' "$script" >&$(($1 ? 2 : 1))
  exit "$1"
}

# Installs whichever of these Debian packages are missing.
apt_install() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so nothing is installed. You need the equivalents of: $*"
    return
  fi
  local package missing=() root=()
  for package; do
    grep -q ' installed$' < <(dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null) ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    root=(sudo)
  fi
  say "installing ${missing[*]}"
  # One unreachable third-party source should not stop us.
  "${root[@]}" apt-get -qq update || true
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" \
    >/dev/null || die "apt failed. lamina needs Debian 12, Ubuntu 24.04 (with universe) or newer."
}

# python_tools FOLDER NAME==VERSION...: makes FOLDER a virtual environment that holds these.
python_tools() {
  local folder=$1 python=python3
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) != "$PWD $*" ]] || return 0
  apt_install ca-certificates python3-venv
  [[ ! -x /usr/bin/python3 ]] || python=/usr/bin/python3
  "$python" -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$PWD $*" >"$folder/installed"
}

# Installs what builds and tests the Python package, in .deps/python, where CMake looks first.
install_python_packages() {
  local packages
  apt_install python3-dev
  mapfile -t packages < <(grep -v '^#' python/requirements.txt)
  python_tools .deps/python "${packages[@]}"
}

# Prints how many jobs to run at once: one for each core, and each 2 GB of free memory.
job_count() {
  local bytes limit cores
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then bytes=$limit; fi
  local jobs=$((bytes >> 31))
  cores=$(nproc)
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# Prints the option that has Clang use the default GCC's standard library, wherever that is.
gcc_for_clang() { echo "--gcc-install-dir=$(dirname "$("${CXX:-g++}" -print-libgcc-file-name)")"; }

# cuda_works NVCC HOST_COMPILER: whether the two can compile lamina's kernels together.
cuda_works() {
  "$1" -ccbin "$2" -std=c++20 -arch=sm_80 -x cu --ptx -o /dev/null scripts/cuda_probe.cu
}

# Exports CUDACXX and CUDAHOSTCXX, for CMake, as the first pair that works.
find_cuda() {
  local nvcc host
  for nvcc in "${CUDACXX:-}" "$PWD/.deps/cuda/bin/nvcc" nvcc /usr/local/cuda/bin/nvcc; do
    nvcc=$(command -v "$nvcc") || continue
    for host in "${CUDAHOSTCXX:-}" "${CXX:-g++}" g++-14 g++-13 g++-12 g++-15; do
      host=$(command -v "$host") || continue
      if cuda_works "$nvcc" "$host" 2>/dev/null; then
        export CUDACXX=$nvcc CUDAHOSTCXX=$host
        return
      fi
    done
  done
  return 1
}
