# shellcheck shell=bash
# Certificates and kubeconfigs.

new_key() { openssl genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1"; }

# new_cert NAME SUBJECT [ALT_NAMES]: a client certificate, which can also serve
# when ALT_NAMES is given.
new_cert() {
  new_key "$PKI/$1.key"
  openssl req -x509 -new -key "$PKI/$1.key" -subj "$2" -days 365 -out "$PKI/$1.crt" \
    -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" \
    -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature \
    -addext "extendedKeyUsage=clientAuth${3:+,serverAuth}" ${3:+-addext "subjectAltName=$3"}
}

# new_identity NAME SUBJECT [ALT_NAMES]: a certificate and $PKI/NAME.conf, a
# kubeconfig that uses it.
new_identity() {
  new_cert "$@"
  cat >"$PKI/$1.conf" <<EOF
apiVersion: v1
kind: Config
current-context: kube-lab
contexts: [{name: kube-lab, context: {cluster: kube-lab, user: $1}}]
clusters:
- name: kube-lab
  cluster:
    server: https://$CONTROL_IP:6443
    certificate-authority-data: $(base64 -w0 "$PKI/ca.crt")
users:
- name: $1
  user:
    client-certificate-data: $(base64 -w0 "$PKI/$1.crt")
    client-key-data: $(base64 -w0 "$PKI/$1.key")
EOF
}

make_pki() {
  local node
  mkdir "$PKI"
  new_key "$PKI/ca.key"
  openssl req -x509 -new -key "$PKI/ca.key" -subj /CN=kube-lab-ca -days 365 \
    -addext keyUsage=critical,keyCertSign -out "$PKI/ca.crt"
  new_key "$PKI/sa.key"
  openssl pkey -in "$PKI/sa.key" -pubout -out "$PKI/sa.pub"
  new_cert apiserver /CN=kube-apiserver \
    "IP:$CONTROL_IP,IP:${SERVICE_CIDR%.*}.1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  new_identity admin /O=system:masters/CN=admin
  new_identity controller-manager /CN=system:kube-controller-manager
  new_identity scheduler /CN=system:kube-scheduler
  new_identity proxy /CN=system:kube-proxy
  for node in $(nodes); do
    new_identity "$node" "/O=system:nodes/CN=system:node:$node" "IP:$(node_ip "$node"),DNS:$node"
  done
  install -m 600 "$PKI/admin.conf" "$RUN/kubeconfig"
}
