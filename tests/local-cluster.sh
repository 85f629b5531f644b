# shellcheck shell=bash
# For scripts that test a real cluster. Sets `root` and `scratch`, and cleans up on exit.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
cluster_pid=

stop_cluster() {
  if [[ -n $cluster_pid ]] && kill "$cluster_pid" 2>/dev/null; then
    wait "$cluster_pid" || true
  fi
  rm -rf "$scratch"
}
trap stop_cluster EXIT

# start_cluster NODES [ARGUMENT...]: runs $SAKUIN_BIN, or a fresh build, on free ports, and sets `url`.
start_cluster() {
  local binary=${SAKUIN_BIN:-}
  if [[ -z $binary ]]; then
    cargo build --quiet --manifest-path "$root/Cargo.toml" -p sakuin
    binary=${CARGO_TARGET_DIR:-$root/target}/debug/sakuin
  fi
  touch "$scratch/output"
  RUST_LOG=${RUST_LOG:-error} "$binary" local --nodes "$1" --port 0 --data "$scratch/data" "${@:2}" >"$scratch/output" &
  cluster_pid=$!
  for _ in {1..600}; do
    url=$(grep -oE -m 1 'http://127\.0\.0\.1:[0-9]+' "$scratch/output" | head -n 1 || true)
    [[ -z $url ]] || return 0
    kill -0 "$cluster_pid" 2>/dev/null || break
    sleep 0.1
  done
  echo "sakuin local did not start" >&2
  return 1
}
