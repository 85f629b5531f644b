#!/usr/bin/env bash
# Waits until every pod of a SearchCluster is ready and runs what was last applied. Straight after
# `helm upgrade`, `kubectl wait` alone can be satisfied by what the old operator reported.
#
#   examples/wait-for-rollout.sh [CLUSTER [KUBECTL_OPTION...]]
#
#   OPERATOR  the operator's Deployment, as NAMESPACE/NAME (default: CLUSTER-operator, in the same namespace)
#   TIMEOUT   in seconds (default: 1800)
set -euo pipefail
cluster=${1:-sakuin} options=("${@:2}") timeout=${TIMEOUT:-1800}
kube() { kubectl ${options[@]+"${options[@]}"} "$@"; }

operator=("deployment/$cluster-operator")
[[ ! ${OPERATOR:-} ]] || operator=("deployment/${OPERATOR#*/}" "--namespace=${OPERATOR%/*}")
kube rollout status "${operator[@]}" --timeout="${timeout}s"
image=$(kube get "${operator[@]}" -o 'jsonpath={.spec.template.spec.containers[0].image}')

# Prints what is still to happen, or nothing.
pending() {
  local fields='{.metadata.generation}|{.status.appliedGeneration}|{.status.operatorImage}|{.status.revision}{"\n"}'
  fields+='{range .status.conditions[*]}{.type}|{.status}|{.observedGeneration}|{.message}{"\n"}{end}'
  local state generation applied applied_by revision
  state=$(kube get "searchcluster/$cluster" -o "jsonpath=$fields") || return
  IFS='|' read -r generation applied applied_by revision <<<"$state"
  if [[ $applied != "$generation" || $applied_by != "$image" ]]; then
    echo "Waiting for the operator to apply the spec." && return
  fi

  local condition status observed message
  for condition in UpToDate Scaled Ready; do
    IFS='|' read -r _ status observed message <<<"$(grep "^$condition|" <<<"$state")"
    [[ $observed == "$generation" ]] || { echo "Waiting for the operator to report." && return; }
    [[ $status == True ]] || { echo "$condition: $message" && return; }
  done

  # A new operator can change the pods without a new generation, and UpToDate follows a moment later.
  local revisions
  revisions=$(kube get pods --selector="sakuin.dev/cluster=$cluster" \
    -o 'jsonpath={range .items[*]}{.metadata.annotations.sakuin\.dev/revision}{"\n"}{end}') || return
  [[ $(sort -u <<<"$revisions") == "$revision" ]] || echo "Waiting for the pods to restart."
}

said=
while ((SECONDS < timeout)); do
  reason=$(pending) || reason="Could not read the cluster."
  [[ $reason ]] || { echo "searchcluster/$cluster is rolled out." && exit; }
  [[ $reason == "$said" ]] || echo "$reason"
  said=$reason
  sleep 1
done
echo "searchcluster/$cluster is not rolled out after $timeout s. $said" >&2
exit 1
