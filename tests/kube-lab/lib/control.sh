# shellcheck shell=bash
# The control plane, and the volume provisioner.

control_start() {
  local node
  box_start control
  {
    echo "link set lo up"
    # A fixed MAC: a bridge otherwise borrows one from a port, and ports come and go.
    echo "link add lab0 address 02:00:00:00:00:01 type bridge"
    echo "addr add $CONTROL_IP/24 dev lab0"
    echo "link set lab0 up"
    for node in $(nodes); do echo "route add $(node_pods "$node") via $(node_ip "$node")"; done
  } | in_net control ip -batch -

  # A partition is membership of a node's bridge port in one of these sets.
  in_net control nft -f - <<EOF
table bridge lab {
  set cut_all { type ifname; }
  set cut_api { type ifname; }
  set cut_peers { type ifname; }
  chain forward {
    type filter hook forward priority 0;
    iifname @cut_all drop; oifname @cut_all drop
    iifname @cut_peers drop; oifname @cut_peers drop
  }
  chain input {
    type filter hook input priority 0;
    iifname @cut_all drop
    iifname @cut_api tcp dport 6443 drop
  }
  chain output {
    type filter hook output priority 0;
    oifname @cut_all drop
    oifname @cut_api tcp sport 6443 drop
  }
}
EOF

  cat >"$RUN/control/Corefile" <<EOF
cluster.local in-addr.arpa {
  bind $CONTROL_IP
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $PKI/admin.conf kube-lab
    pods insecure
    ttl 5
  }
}
EOF
  echo "$NODE_GRACE" >"$RUN/node-grace"
  touch "$RUN/control/wired"
}

control_boot() {
  daemon etcd etcd --data-dir /var/lib/etcd --logger zap --log-level warn \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380 --heartbeat-interval 50 --election-timeout 500

  # Aggregator routing makes webhook calls go straight to pod addresses.
  daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address "$CONTROL_IP" --bind-address "$CONTROL_IP" \
    --service-cluster-ip-range "$SERVICE_CIDR" --allow-privileged \
    --authorization-mode Node,RBAC --enable-aggregator-routing \
    --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
    --client-ca-file "$PKI/ca.crt" \
    --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
    --kubelet-certificate-authority "$PKI/ca.crt" --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate "$PKI/admin.crt" --kubelet-client-key "$PKI/admin.key" \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file "$PKI/sa.pub" --service-account-signing-key-file "$PKI/sa.key"
  wait_for 180 "the API server" api /readyz

  daemon kube-controller-manager kube-controller-manager \
    --kubeconfig "$PKI/controller-manager.conf" --leader-elect=false --secure-port 0 \
    --use-service-account-credentials --service-account-private-key-file "$PKI/sa.key" \
    --root-ca-file "$PKI/ca.crt" --flex-volume-plugin-dir /var/lib/flexvolume \
    --kube-api-qps 100 --kube-api-burst 200 \
    --node-monitor-period 2s --node-monitor-grace-period "$(<"$RUN/node-grace")s"
  daemon kube-scheduler kube-scheduler \
    --kubeconfig "$PKI/scheduler.conf" --leader-elect=false --secure-port 0
  daemon coredns coredns -conf "$RUN/control/Corefile"

  export KUBECONFIG=$PKI/admin.conf
  daemon volumes provision_volumes
  daemon volumes reclaim_volumes
}

# The default StorageClass. Once the scheduler has picked a node for a claim,
# provision_volumes makes a directory on that node's disk and a PV pinned to it.
storage_class() {
  cat <<EOF
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kube-lab/local
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
EOF
}

provision_volumes() {
  local uid volume node
  kubectl get pvc --all-namespaces --watch -o json | jq --unbuffered -r '
    .metadata as $claim
    | $claim.annotations["volume.kubernetes.io/selected-node"] as $node
    | select($node and .spec.volumeName == null
        and $claim.annotations["volume.kubernetes.io/storage-provisioner"] == "kube-lab/local")
    | {apiVersion: "v1", kind: "PersistentVolume",
       metadata: {name: "pvc-\($claim.uid)", labels: {"kube-lab/node": $node},
         annotations: {"pv.kubernetes.io/provisioned-by": "kube-lab/local"}},
       spec: {capacity: .spec.resources.requests, accessModes: .spec.accessModes,
         storageClassName: .spec.storageClassName, persistentVolumeReclaimPolicy: "Delete",
         claimRef: ($claim | {namespace, name, uid}),
         local: {path: "/var/lib/volumes/pvc-\($claim.uid)"},
         nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions:
           [{key: "kubernetes.io/hostname", operator: "In", values: [$node]}]}]}}}}
    | "\($claim.uid) \($node) \(tojson)"' |
    while read -r uid node volume; do
      grep -qxF -- "$node" "$RUN/nodes" || continue
      install -d -m 777 "$RUN/$node/lib/volumes/pvc-$uid"
      until kubectl apply --server-side --validate=false -f - <<<"$volume"; do sleep 1; done
    done
}

# Deletes a volume and its data once its claim is gone.
reclaim_volumes() {
  local name node
  kubectl get pv --selector kube-lab/node --watch -o json | jq --unbuffered -r '
    select(.status.phase == "Released" and .spec.persistentVolumeReclaimPolicy == "Delete"
      and .metadata.deletionTimestamp == null)
    | "\(.metadata.name) \(.metadata.labels["kube-lab/node"])"' |
    while read -r name node; do
      grep -qxF -- "$node" "$RUN/nodes" || continue
      rm -rf --one-file-system "${RUN:?}/$node/lib/volumes/$name"
      kubectl delete pv "$name" --ignore-not-found --wait=false || true
    done
}
