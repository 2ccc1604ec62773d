#!/usr/bin/env bash
# Checks the charts without a cluster: charts.sh VERSION
set -euo pipefail
cd "$(dirname "$0")/../../charts"
fixtures=../e2e/install/fixtures

fail() {
    echo "charts: $1" >&2
    exit 1
}

render() { helm template release --namespace tidegate-system "$@"; }

# refuses WORDS CHART FLAG...
refuses() {
    local output
    ! output=$(render "${@:2}" 2>&1) || fail "${*:2} was accepted"
    [[ $output == *"$1"* ]] || fail "${*:2} was refused without '$1': $output"
}

# has WORDS CHART FLAG...
has() { [[ $(render "${@:2}") == *"$1"* ]] || fail "${*:2} does not give: $1"; }

for chart in *; do
    helm lint --strict --quiet --namespace tidegate-system "$chart"
    [[ $(grep -cxE "(version|appVersion): $1" "$chart/Chart.yaml") == 2 ]] || fail "$chart is not at version $1"
done

for chart in tidegate tidegate-agent; do
    helm lint --strict --quiet --namespace tidegate-system $chart --values "$fixtures/all.yaml,$fixtures/all-$chart.yaml"
    # On an IPv6 cluster, the kubelet probes an IPv6 address.
    has '--probe-listen=[::]:' $chart
    refuses replicaCount $chart --set replicaCount=2
    refuses extraCACertificates $chart --set extraCACertificates=ca.crt
    has '.cluster.local,10.0.0.0/8,.lan
' $chart --values $fixtures/all.yaml
done

refuses "runs in tidegate-system" tidegate --namespace other
has "value: tidegate:$1" tidegate
has "--shard=east" tidegate --values $fixtures/all-tidegate.yaml
has "alert: TidegateDrift" tidegate --set monitoring.alerts.enabled=true
refuses dashboard.oidc.issuer tidegate --set dashboard.enabled=true
has '"--oidc-groups-prefix=oidc:"' tidegate --values $fixtures/all-tidegate.yaml
dashboard=dashboard.enabled=true,dashboard.oidc.issuer=https://login.example.com,dashboard.oidc.clientID=a
pod=$(render tidegate --set "$dashboard,env[0].name=PASSWORD" --show-only templates/dashboard.yaml --show-only templates/dashboard-rbac.yaml)
! grep -E 'PASSWORD|secrets' <<<"$pod" || fail "the dashboard gets secrets by default"
rules=$(render tidegate --set $dashboard --show-only templates/rbac.yaml --show-only templates/dashboard-rbac.yaml | grep -v '^ *#')
! grep -E '\*|\b(escalate|bind|impersonate)\b' <<<"$rules" || fail "the hub's rules are too wide"

refuses "not both" tidegate-agent --set priorityClass.value=1,priorityClassName=high
refuses "not both" tidegate-agent --set podDisruptionBudget.minAvailable=1,podDisruptionBudget.maxUnavailable=0
has "--system-namespace=other" tidegate-agent --namespace other
has 'kubeconfig: "YQ=="' tidegate-agent --set bootstrap=a,bootstrapBase64=Yg==
has 'kubeconfig: "YQ=="' tidegate-agent --set bootstrapBase64=YQ==
has "maxUnavailable: 0
  selector" tidegate-agent --set podDisruptionBudget.maxUnavailable=0
objects=$(render tidegate-agent --values $fixtures/all.yaml,$fixtures/all-tidegate-agent.yaml)
[[ $(grep -c '^kind:' <<<"$objects") == $(grep -c '^    tidegate.io/part-of-agent: "true"' <<<"$objects") ]] ||
    fail "an object of the agent's lacks the annotation tidegate.io/part-of-agent"
