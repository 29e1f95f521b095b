#!/usr/bin/env bash
# Builds and installs hold, hold-keeper, gpu-hold and npu-hold.
set -euo pipefail
# shellcheck source=tools/lib.sh
source "$(dirname "$0")/tools/lib.sh"

usage="Usage: install.sh [--prefix DIR] [--systemd]
Installs the four programs in DIR/bin. DIR is /usr/local for root, and ~/.local for others.
--systemd adds the keeper's units. In /usr/local or /usr it also creates the keeper's account, the
group fleethold and the fleet directory."
with_systemd=false

if ((EUID == 0)); then prefix=/usr/local; else prefix=${HOME:-}/.local; fi
while (($#)); do
  case $1 in
    --prefix=*) prefix=${1#*=} ;;
    --prefix) prefix=${2:-} && shift ;;
    --systemd) with_systemd=true ;;
    -h | --help) echo "$usage" && exit ;;
    *) die "unknown option $1 (try --help)" ;;
  esac
  [[ -n $prefix ]] || die "--prefix needs a directory"
  shift
done
prefix=${prefix/#\~\//${HOME:-}/}
bin=$prefix/bin

umask 022
mkdir -p -- "$bin" 2>/dev/null || true
[[ -d $bin && -w $bin ]] || die "cannot write in $bin; use sudo, or another --prefix"
build_programs

# Everything is copied before anything is renamed, so a failure leaves the old programs working,
# and a running hold keeps its file.
staged=$(mktemp -d -- "$bin/.hold-install.XXXXXX")
trap 'rm -r -- "$staged"' EXIT
install -m 755 -- "$build/bin/hold" "$build/bin/hold-keeper" "$staged"
ln -s -- hold "$staged/gpu-hold"
ln -s -- hold "$staged/npu-hold"
for name in hold hold-keeper gpu-hold npu-hold; do
  if [[ $(head -c 2 -- "$bin/$name" 2>/dev/null) == '#!' ]]; then
    cp --backup=numbered -p -- "$bin/$name" "$bin/$name.script"
    echo "kept the script $name as $bin/$name.script"
  fi
  mv -fT -- "$staged/$name" "$bin/$name"
done

if $with_systemd; then
  install -Dm 644 -t "$prefix/lib/systemd/system" "$root"/systemd/system/*
  install -Dm 644 -t "$prefix/share/systemd/user" "$root"/systemd/user/*
  install -Dm 644 -t "$prefix/lib/sysusers.d" "$root"/systemd/sysusers.d/*
  install -Dm 644 -t "$prefix/lib/tmpfiles.d" "$root"/systemd/tmpfiles.d/*
  if [[ $prefix =~ ^/usr(/local)?/?$ ]]; then
    systemd-sysusers "$prefix/lib/sysusers.d/hold.conf"
    systemd-tmpfiles --create "$prefix/lib/tmpfiles.d/hold.conf"
    [[ ! -d /run/systemd/system ]] || systemctl daemon-reload
    echo "add each account that takes holds to the group: usermod -aG fleethold NAME"
  fi
fi

echo "installed hold, hold-keeper, gpu-hold and npu-hold in $bin"
[[ :$PATH: == *:$bin:* ]] || echo "$bin is not on your PATH yet"
