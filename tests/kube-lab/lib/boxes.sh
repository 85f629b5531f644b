# shellcheck shell=bash
# Boxes: process trees with namespaces and cgroups of their own.

# Prints "CONTROLLERS PATH" for each cgroup v1 hierarchy this process is in.
own_cgroups() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

# The lab's cgroups sit below those of whoever ran `up`, so the caller's limits
# cover the cluster too. $RUN/cgroups records them as "CONTROLLERS DIRECTORY".
cgroup_make() {
  mkdir -p "$1"
  local file
  for file in cpuset.cpus cpuset.mems; do # a new cpuset starts out empty
    if [[ -e $1/$file ]]; then cat "$1/../$file" >"$1/$file"; fi
  done
}

# cgroup_remove [BOX]: kill what is in the box's cgroups (or the whole lab's)
# and remove them. Succeeds once they are gone.
cgroup_remove() {
  local dir pids left=0
  while read -r _ dir; do
    [[ $dir == */"$CGROUP" && -d $dir/${1:-} ]] || continue
    dir+=/${1:-}
    mapfile -t pids < <(find "$dir" -name cgroup.procs -exec cat {} +)
    if ((${#pids[@]})); then kill -KILL "${pids[@]}" || true; fi
    find "$dir" -depth -type d -delete || left=1
  done <"$RUN/cgroups"
  return $left
}

# True in the copy of this script that runs as a box's PID 1.
booting() { [[ $$ == 1 && -n ${KUBE_LAB_BOX:-} ]]; }

box_pid() { cat "$RUN/$1/pid"; }

# A recorded PID counts only while it is still in the box's cgroup.
box_running() {
  [[ -s $RUN/$1/pid ]] && grep -qsE "/$CGROUP/$1(/|\$)" "/proc/$(box_pid "$1")/cgroup"
}

in_net() { nsenter --target "$(box_pid "$1")" --net -- "${@:2}"; }
in_box() { nsenter --target "$(box_pid "$1")" --net --mount --pid --uts --ipc -- "${@:2}"; }

# Starts a box in the background. It waits for its network (see box_boot).
box_start() {
  local box=$1 dir
  mkdir -p "$RUN/$box"/{lib,log}
  rm -f "$RUN/$box"/{pid,wired}
  (
    while read -r _ dir; do
      cgroup_make "$dir/$box"
      echo "$BASHPID" >"$dir/$box/cgroup.procs"
    done <"$RUN/cgroups"
    cd /
    exec env -i PATH="$TOOLS/bin:/usr/sbin:/usr/bin:/sbin:/bin" HOME="$RUN/$box" \
      KUBE_LAB_DIR="$LAB" KUBE_LAB_TOOLS="$TOOLS" KUBE_LAB_BOX="$box" \
      setsid --fork unshare --net --mount --pid --uts --ipc --cgroup --fork bash "$SELF"
  ) </dev/null >>"$RUN/$box/log/boot.log" 2>&1
  wait_for 20 "$box to start" box_running "$box"
}

# Killing PID 1 stops the whole box at once; no process sees a SIGTERM.
box_kill() {
  if box_running "$1"; then kill -KILL "$(box_pid "$1")"; fi
  wait_for 60 "$1 to stop" cgroup_remove "$1"
  rm -f "$RUN/$1/pid"
}

# daemon NAME CMD...: keep CMD running, as an init system would.
daemon() {
  while :; do
    "${@:2}" || true
    sleep 1
  done >>"/var/log/$1.log" 2>&1 &
}

# Runs as PID 1 of a new box.
box_boot() {
  local box=$1 pid
  read -r pid _ </proc/self/stat # /proc is still the machine's: this is our outer PID
  echo "$pid" >"$RUN/$box/pid"
  wait_for 30 "the network of $box" test -e "$RUN/$box/wired"

  mount -t proc proc /proc
  echo "$box" >/proc/sys/kernel/hostname
  mount --bind "$RUN/resolv.conf" /etc/resolv.conf
  mount -t tmpfs -o mode=755 tmpfs /run
  mount --bind "$RUN/$box/lib" /var/lib # the box's own "disk"
  mount --bind "$RUN/$box/log" /var/log
  if [[ $box == control ]]; then control_boot; else node_boot "$box"; fi
  exec catatonit -P # stay on as PID 1 and reap orphans
}
