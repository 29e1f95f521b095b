# shellcheck shell=bash
# What the scripts in tools/ and install.sh share. Their stdout is left to the program they run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${HOLD_BUILD_DIR:-$root/build}
conda=$build/conda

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

has_candidate() {
  [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) == *'Candidate: '[0-9]* ]]
}

# Its output goes to $apt_log.
apt_as_root() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 "$@" >>"$apt_log" 2>&1 </dev/null
}

# Installs those of the packages that are missing, as far as it can. What is still missing is left in
# `missing`, and the reason in `why_missing`. Without apt, the packages are the user's business.
try_packages() {
  local package wanted=() offered=()
  missing=() why_missing='this distribution does not have it'
  command -v apt-get >/dev/null || return 0
  for package; do is_installed "$package" || wanted+=("$package"); done
  ((${#wanted[@]})) || return 0
  missing=("${wanted[@]}")
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    why_missing='only root can install it'
    return
  fi
  echo "installing ${wanted[*]}" >&2
  apt_log=$(mktemp --tmpdir hold-apt.XXXXXX.log)
  # One repository that is out of reach need not keep the packages of the others away.
  apt_as_root update || why_missing="apt-get update has failed; see $apt_log"
  for package in "${wanted[@]}"; do
    if has_candidate "$package"; then offered+=("$package"); fi
  done
  if ((${#offered[@]})) && ! apt_as_root install -y --no-install-recommends "${offered[@]}"; then
    why_missing="apt-get install has failed; see $apt_log"
  fi
  [[ $why_missing == *"$apt_log" ]] || rm -f -- "$apt_log"
  missing=()
  for package in "${wanted[@]}"; do is_installed "$package" || missing+=("$package"); done
}

need_packages() {
  try_packages "$@"
  ((${#missing[@]} == 0)) || die "${missing[*]} is missing ($why_missing). Have root run: apt-get install ${missing[*]}"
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

# need_conda NAME PACKAGE...: installs them in $conda/NAME, and again if the packages change.
need_conda() {
  local place=$conda/$1
  [[ $(cat "$place/asked-for" 2>/dev/null) != "${*:2}" ]] || return 0
  command -v micromamba >/dev/null || die "the programs for this check come from conda-forge; install micromamba"
  echo "installing ${*:2}" >&2
  rm -rf -- "$place"
  quietly micromamba create -y -p "$place" --override-channels -c conda-forge "${@:2}"
  echo "${*:2}" >"$place/asked-for"
}

# Debian 12's default Boost is 1.74, and 1.81 is beside it.
boost_package() {
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    echo libboost1.81-dev
  else
    echo libboost-dev
  fi
}

# CMake downloads a small library that is missing, leaves hold-guard out, or names what it lacks. So a
# package that cannot be installed is no error here. Unless apt itself has failed, the same account does
# not try it again for this build.
offer_packages() {
  local package wanted=() record=$build/packages-unavailable-to-$EUID
  for package; do grep -qsxF -- "$package" "$record" || wanted+=("$package"); done
  try_packages "${wanted[@]}"
  ((${#missing[@]})) || return 0
  echo "continuing without ${missing[*]} ($why_missing)" >&2
  if [[ $why_missing != apt-get* ]] && mkdir -p "$build" 2>/dev/null; then printf '%s\n' "${missing[@]}" >>"$record"; fi
}

need_build_packages() {
  offer_packages g++ cmake ninja-build "$(boost_package)" libcli11-dev libspdlog-dev \
    libtomlplusplus-dev nlohmann-json3-dev clang pkg-config libbpf-dev libseccomp-dev
}

need_test_packages() {
  need_build_packages
  offer_packages libgtest-dev libgmock-dev librapidcheck-dev
  need_packages spin util-linux procps less systemd iproute2 strace libnss-wrapper man-db zsh fish make \
    python3 python3-pytest openssh-client binutils
}

need_test_servers() {
  need_unpacked promtool prometheus
  need_packages libwrap0
  need_unpacked sshd openssh-server
}

# One at a time, since several `tools/run` may well start together.
in_turn() {
  mkdir -p "$build" || die "cannot create $build; HOLD_BUILD_DIR names another place"
  flock "$build" "$@"
}

cmake_generator() {
  if command -v ninja >/dev/null; then
    echo Ninja
  elif command -v make >/dev/null; then
    echo 'Unix Makefiles'
  else
    die "ninja is missing. Install it (ninja-build on Debian and Fedora)."
  fi
}

# Of CMake's output, it shows only our own messages, and each note only once.
configure() {
  local generator output earlier_notes
  command -v cmake >/dev/null || die "cmake is missing. Install version 3.22 or later."
  if [[ ! -f $build/CMakeCache.txt ]]; then
    generator=$(cmake_generator) || exit
    set -- -G "$generator" "$@"
  fi
  earlier_notes=$(cat "$build/notes.txt" 2>/dev/null) || true
  if ! output=$(in_turn cmake -S "$root" -B "$build" "$@" 2>&1 </dev/null); then
    [[ ! -s $build/problem.txt ]] || die "$(<"$build/problem.txt")"
    echo "$output" >&2
    die "CMake cannot configure the build in $build"
  fi
  [[ $(<"$build/notes.txt") == "$earlier_notes" ]] || cat "$build/notes.txt" >&2
}

compile() {
  quietly in_turn cmake --build "$build" --parallel "$(nproc)" --target "$@"
}

# What was missing may have been installed since, and clang may have been removed.
needs_configuring() {
  [[ ! -f $build/build.ninja && ! -f $build/Makefile ]] || [[ -s $build/notes.txt || -s $build/problem.txt ]] ||
    ! command -v clang >/dev/null
}

build_programs() {
  need_build_packages
  if needs_configuring; then configure; fi
  [[ -x $build/bin/hold ]] || echo "building in $build, which takes a few minutes" >&2
  compile hold-programs
}

# Builds the programs for arm64 in $build/arm64, on a Debian or Ubuntu of another architecture. The
# libraries that they need are only unpacked, so the system gains no foreign architecture.
build_programs_for_arm64() {
  command -v apt-get >/dev/null || die "a cross build needs Debian's packages; build on an arm64 box instead"
  need_build_packages
  need_packages g++-aarch64-linux-gnu
  local build=$build/arm64
  if [[ ! -f $build/sysroot/usr/include/seccomp.h ]]; then
    local apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$build/debs/lists"
      -o "Dir::Cache=$build/debs" -o Dir::State::status=/dev/null) deb
    rm -rf -- "$build"/{debs,sysroot} && mkdir -p "$build/debs/lists/partial"
    (cd "$build/debs" && { "${apt[@]}" update || true; } && "${apt[@]}" download libseccomp-dev libbpf-dev libelf-dev zlib1g-dev libzstd-dev) \
      &>"$build/apt.log" || die "apt's repositories lack libbpf-dev or libseccomp-dev for arm64 (see $build/apt.log). Add one that has."
    for deb in "$build"/debs/*.deb; do dpkg -x "$deb" "$build/debs/tree"; done
    mv "$build/debs/tree" "$build/sysroot" && rm -rf -- "$build/debs"
  fi
  configure --toolchain "$root/cmake/arm64.cmake" "$@"
  [[ -x $build/bin/hold ]] || echo "building in $build, which takes a few minutes" >&2
  compile hold-programs
}

# Copies into a directory what install.sh needs beside the programs.
copy_release_files() {
  cp -R -- "$root"/{install.sh,README.md,CHANGELOG.md,CONTRIBUTING.md,docs,etc,man,systemd} "$root/tools/debian/copyright" "$1"
  install -Dm 755 -t "$1/tools/hardware" -- "$root"/tools/hardware/{check,payload.py}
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
