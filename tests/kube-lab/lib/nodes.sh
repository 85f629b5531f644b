# shellcheck shell=bash
# Worker nodes.

node_configure() {
  local node=$1 dir=$RUN/$1/etc letters=abcdefghijklmnopqrstuvwxyz
  mkdir -p "$dir/cni"
  echo "zone-${letters:(${node#node-} - 1) % ZONES:1}" >"$dir/zone"

  # The OOM-score and open-file settings here and below ask for nothing beyond
  # what was inherited, so the lab does not need CAP_SYS_RESOURCE.
  cat >"$dir/containerd.toml" <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.btrfs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$PAUSE_IMAGE"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "$dir/cni"
EOF

  cat >"$dir/cni/10-pods.conflist" <<EOF
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "ptp",
  "ipam": {"type": "host-local", "dataDir": "/var/lib/cni/ipam",
           "subnet": "$(node_pods "$node")", "routes": [{"dst": "0.0.0.0/0"}]}}]}
EOF

  # Nodes share the machine's disk and cannot pull an image a second time, so
  # disk-pressure eviction and image garbage collection are off.
  cat >"$dir/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
tlsCertFile: "$PKI/$node.crt"
tlsPrivateKeyFile: "$PKI/$node.key"
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
clusterDNS: [$CONTROL_IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/flexvolume
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: $(</proc/self/oom_score_adj)
maxOpenFiles: $(ulimit -Hn)
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
nodeLeaseDurationSeconds: $NODE_GRACE
EOF

  # Zero means "leave as is": connection-tracking limits are machine-wide.
  cat >"$dir/kube-proxy.yaml" <<EOF
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "$PKI/proxy.conf"}
mode: nftables
clusterCIDR: $POD_NET.0.0/16
oomScoreAdj: $(</proc/self/oom_score_adj)
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
EOF
}

node_power_on() {
  local node=$1 peer mac
  box_start "$node"
  printf -v mac '02:00:00:00:01:%02x' "${node#node-}"
  in_net control ip -batch - <<EOF
link add $node type veth peer name eth0 address $mac netns $(box_pid "$node")
link set $node master lab0 up
EOF
  {
    echo "link set lo up"
    echo "addr add $(node_ip "$node")/24 dev eth0"
    echo "link set eth0 up"
    echo "route add $SERVICE_CIDR dev eth0" # kube-proxy rewrites these on the way out
    for peer in $(nodes); do
      [[ $peer == "$node" ]] || echo "route add $(node_pods "$peer") via $(node_ip "$peer")"
    done
  } | in_net "$node" ip -batch -
  touch "$RUN/$node/wired"
}

node_boot() {
  local node=$1 etc=$RUN/$1/etc controllers setting archive
  echo 1 >/proc/sys/net/ipv4/ip_forward

  # Remount /sys so that it shows this box's links, and this box's cgroup as the
  # root: each kubelet then owns a /kubepods tree that the others cannot see.
  umount --recursive /sys
  mount -t sysfs sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done <"$RUN/cgroups"

  # A kubelet overwrites these machine-wide settings. Give it copies to write to.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat "/proc/sys/$setting" >"/run/sysctl.${setting##*/}"
    mount --bind "/run/sysctl.${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared / # for volume mounts; shared only within this box

  daemon containerd containerd --config "$etc/containerd.toml"
  wait_for 60 containerd test -S /run/containerd/containerd.sock
  for archive in "$RUN/$node/inbox"/*.tar; do # images loaded while the node was off
    [[ -e $archive ]] || continue
    ctr --namespace k8s.io images import "$archive"
    rm "$archive"
  done

  # Starting before the API server is ready would only buy long retry back-offs.
  until api /readyz >/dev/null 2>&1; do sleep 0.5; done
  daemon kubelet kubelet --config "$etc/kubelet.yaml" --kubeconfig "$PKI/$node.conf" \
    --node-ip "$(node_ip "$node")" \
    --node-labels "topology.kubernetes.io/region=lab,topology.kubernetes.io/zone=$(<"$etc/zone")"
  daemon kube-proxy kube-proxy --config "$etc/kube-proxy.yaml"

  # By default, a SYN that a Service sent to a stopped pod is remembered for two minutes, and a
  # later connection from the same port goes to that pod too. The setting is this box's own.
  setting=/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_syn_sent
  wait_for 60 "connection tracking" test -e "$setting"
  echo 1 >"$setting"
}

# node_ready NODE: Ready and serving Services in this boot, not an earlier one.
node_ready() {
  in_net "$1" curl -fsS --noproxy '*' --max-time 2 http://127.0.0.1:10248/healthz &&
    in_net "$1" nft list map ip kube-proxy service-ips | grep -F "${SERVICE_CIDR%.*}.1 " &&
    api "/api/v1/nodes/$1" | jq -e '
      any(.status.conditions[]; .type == "Ready" and .status == "True")
      and all(.spec.taints[]?; .key | test("/(not-ready|unreachable)$") | not)'
}

# `exec` has no kube-proxy of its own: it reaches ClusterIPs through the first
# node that is running and not partitioned.
route_services() {
  local node
  for node in $(nodes); do
    if box_running "$node" && [[ ! -e $RUN/$node/partition ]]; then
      in_net control ip route replace "$SERVICE_CIDR" via "$(node_ip "$node")"
      return
    fi
  done
  in_net control ip route replace unreachable "$SERVICE_CIDR"
}
