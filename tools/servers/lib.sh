# shellcheck shell=bash
# What the checks share. It runs as root in a throw-away box, and installs hold there.
set -Eeuo pipefail

# Names the line of the check itself, which is the last before the scene that reads it.
report() { echo "${BASH_SOURCE[-2]##*/}:${BASH_LINENO[-3]}: $*" >&2; }
trap 'report "failed: $BASH_COMMAND"' ERR

fail() {
  report "$@"
  exit 1
}

await() {
  local limit=$((SECONDS + 40))
  until "$@" &>/dev/null; do
    ((SECONDS < limit)) || fail "never came: $*"
    sleep 0.05
  done
}

# `set -e` takes no notice of `! COMMAND`.
not() { ! "$@"; }

# expect TEXT COMMAND...
expect() {
  local said
  said=$("${@:2}") || true
  [[ $said == "$1" ]] || fail "expected '$1', got '$said' from: ${*:2}"
}
says() { [[ $("${@:2}") == "$1" ]]; }

# block PAGE HEADING LANGUAGE [N]: the Nth fenced block of that language right under that heading.
block() {
  awk -v heading="$2" -v fence="\`\`\`$3" -v wanted="${4:-1}" '
    /^```/ { inside = !inside; taking = inside && under && $0 == fence && ++seen == wanted; next }
    !inside && sub(/^#+ /, "") { under = $0 == heading }
    taking { print; found = 1 }
    END { exit !found }' "/opt/hold/docs/$1.md" || fail "docs/$1.md has no such block under '$2'"
}
configure() { block "$1" "$2" toml >/etc/hold.toml; }
follow() {
  block "$@" >commands
  bash -e commands &>>commands.log
}

# amend: puts the keys on stdin at the end of the config, in place of those of the same name.
amend() {
  local line
  while IFS= read -r line; do
    sed -i "/^${line%% *} = /d" /etc/hold.toml
    echo "$line" >>/etc/hold.toml
  done
}

program() { install /dev/stdin "/usr/local/bin/$1"; }
code_of() { curl --silent --max-time 5 --output /dev/null --write-out '%{http_code}' "$@"; }
is_running() { pgrep --exact "$1" >/dev/null; }
metric() { hold metrics | sed -n "s/^hold_$1{.*keeper=\"$2\".*} //p"; }

start_keeper() {
  hold-keeper "$@" &>>keeper.log &
  keeper=$!
}
stop_keeper() {
  kill "$keeper"
  wait "$keeper"
}

# start_clients URL MODEL [URL MODEL...]
start_clients() {
  : >answers
  /opt/conda/llama/bin/python /opt/servers/clients.py "$@" >answers 2>clients.log &
  clients=$!
  await_answers
}
has_answers() { (($(wc -l <answers) >= $1)) || [[ -s clients.log ]]; }
await_answers() {
  await has_answers $(($(wc -l <answers) + 8))
  [[ ! -s clients.log ]] || fail "a request failed"
}
stop_clients() {
  await_answers
  kill "$clients"
  wait "$clients" || fail "a request failed"
  echo "  $(wc -l <answers) answers, none failed; the slowest took $(sort -n answers | tail -1) s"
}

# lend TIMES PROCESS [OPTION...]: each job fails if it finds that process beside it.
lend() {
  local round
  for ((round = 0; round < $1; ++round)); do
    hold gpu --quiet -w 40 "${@:3}" -- sh -c "sleep 0.1; ! pgrep --exact $2" || fail "a job got no turn, or ran beside $2"
    await_answers
  done
}

begin_lend() {
  rm -f lent
  hold gpu --quiet -w 40 "$@" -- sh -c 'touch lent; while [ -e lent ]; do sleep 0.05; done' &
  borrower=$!
  await test -e lent
}
end_lend() {
  rm lent
  wait "$borrower"
}

# Makes `image`: busybox, and through mounts the box's libraries and llama-server.
set_up_podman() {
  mount -t cgroup2 none /sys/fs/cgroup
  mkdir -p /etc/{containers,cdi} image/{bin,usr}
  echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
  printf '%s\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/containers"' 'graphroot = "/var/lib/containers"' >/etc/containers/storage.conf
  printf '%s\n' '[containers]' 'cgroups = "disabled"' 'netns = "host"' 'default_ulimits = []' 'no_hosts = true' \
    'env = ["PATH=/bin:/opt/conda/llama/bin", "LLAMA_ARG_THREADS=1"]' \
    'volumes = ["/opt/conda:/opt/conda:ro", "/usr:/usr:ro"]' \
    '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' >/etc/containers/containers.conf
  echo '{"cdiVersion": "0.3.0", "kind": "nvidia.com/gpu", "devices": [{"name": "all", "containerEdits": {"env": ["CARD=none"]}}]}' >/etc/cdi/card.json
  : >/etc/resolv.conf
  cp /bin/busybox image/bin
  ln -s busybox image/bin/sleep
  ln -s usr/lib usr/lib64 image
  printf '#!/bin/busybox sh\nexec sleep 600\n' | install /dev/stdin image/bench
  tar -C image -c . | podman import --quiet - image >/dev/null
}

cd /mnt
export PATH=/usr/local/bin:/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/home/root
# The machine's own cards stay out of it.
export HOLD_SYSROOT=/run/no-hardware LLAMA_ARG_THREADS=1
mkdir -p "$HOME" "$HOLD_SYSROOT"
chmod 1777 /tmp /dev/shm
ip link set lo up
echo '127.0.0.1 localhost' >/etc/hosts
/opt/hold/install.sh --systemd &>install.log
ln -s /opt/conda/llama/bin/llama-server /usr/local/bin
printf '#!/bin/sh\nexec "$@"\n' | program sudo
if [[ -d /run/systemd/system ]]; then
  # There is no journal.
  install -Dm 644 /dev/stdin /etc/systemd/system/hold-keeper@.service.d/check.conf <<END
[Service]
Environment=HOLD_SYSROOT=$HOLD_SYSROOT LLAMA_ARG_THREADS=1
StandardOutput=append:/mnt/keeper-%i.log
END
  systemctl daemon-reload
fi
