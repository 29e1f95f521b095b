# shellcheck shell=bash
# What the scripts in tools/ and install.sh share. Their stdout is left to the program they run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${HOLD_BUILD_DIR:-$root/build}

die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  echo "$output" >&2
  die "failed: $*"
}

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Without apt, the packages are the user's business, and CMake names what it cannot find.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "have root run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "installing ${missing[*]}" >&2
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}"
}

# Installed, a server's package would start serving, so its files are only unpacked.
need_unpacked() {
  local program=$1 package=$2
  export PATH=$PATH:/usr/sbin:$build/unpacked/usr/bin:$build/unpacked/usr/sbin
  command -v "$program" >/dev/null && return
  command -v apt-get >/dev/null || return 0
  mkdir -p "$build/unpacked"
  (cd "$build/unpacked" && quietly apt-get download "$package" && dpkg -x "$package"_*.deb . && rm "$package"_*.deb)
}

# Debian 12's default Boost is 1.74, and 1.81 is beside it.
boost_package() {
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    echo libboost1.81-dev
  else
    echo libboost-dev
  fi
}

need_build_packages() {
  need_packages g++ cmake ninja-build "$(boost_package)" libcli11-dev libspdlog-dev \
    libtomlplusplus-dev nlohmann-json3-dev clang pkg-config libbpf-dev
}

need_test_packages() {
  need_build_packages
  need_packages libgtest-dev libgmock-dev librapidcheck-dev spin util-linux procps less systemd \
    iproute2 strace libnss-wrapper man-db zsh fish make python3 openssh-client
}

# One at a time, since several `tools/run` may well start together.
in_turn() {
  mkdir -p "$build" || die "cannot create $build; HOLD_BUILD_DIR names another place"
  quietly flock "$build" "$@"
}

configure() {
  [[ -f $build/CMakeCache.txt ]] || set -- -G Ninja "$@"
  in_turn cmake -S "$root" -B "$build" "$@"
}

compile() {
  in_turn cmake --build "$build" --parallel "$(nproc)" --target "$@"
}

build_programs() {
  need_build_packages
  [[ -x $build/bin/hold ]] || echo "building in $build, which takes a few minutes" >&2
  [[ -f $build/build.ninja || -f $build/Makefile ]] || configure
  compile hold-programs
}

build_tests() {
  need_test_packages
  echo "building in $build" >&2
  configure -DHOLD_TESTS=ON -DHOLD_WERROR=ON
  compile "$@"
}

run_tests() {
  exec ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
}
