#!/usr/bin/env bash
# Installs, upgrades and uninstalls the charts on a cluster that is both hub and member: test.sh IMAGE
set -euo pipefail
shopt -s inherit_errexit

# It mounts over /run and /var, which is harmless only in the namespaces of run.sh.
if [[ $PWD != */tidegate-install-* || ! /proc/1/cwd -ef . ]]; then
    echo "Run this with: make test-install" >&2
    exit 1
fi
image=$1
source=$(realpath "$(dirname "$0")/../..")
fixtures=$source/e2e/install/fixtures
SYSTEM=tidegate-system
mkdir logs
# shellcheck source=e2e/install/node.sh
. "$source/e2e/install/node.sh"
# shellcheck source=e2e/install/canary.sh
. "$source/e2e/install/canary.sh"

kubectl() { timeout 30 kubectl "$@"; }
helm() { timeout 150 helm --namespace $SYSTEM "$@"; }
tidegate() { timeout 90 tidegate "$@"; }

step() {
    current=$1
    printf '%3ds  %s\n' "$SECONDS" "$1"
}

fail() {
    echo "FAILED: $1" >&2
    exit 1
}

# eventually SECONDS WHAT COMMAND...
eventually() {
    local deadline=$((SECONDS + $1)) output
    until output=$("${@:3}" 2>&1); do
        ((SECONDS < deadline)) || fail "after $1s it is not true that $2: $output"
        sleep 0.5
    done
}

# prints WANT COMMAND...
prints() {
    local got
    got=$("${@:2}") || return
    [[ $got == "$1" ]] || { echo "${*:2} printed '$got', and not '$1'" >&2 && return 1; }
}

# field NAMESPACE OBJECT JSONPATH
field() { kubectl -n "$1" get "$2" -o "jsonpath={$3}"; }

# pods NAME FILTER: jq's FILTER on each pod of a daemon, or of the workload.
pods() { kubectl get pods -A -l "app.kubernetes.io/name=$1" -o json | jq -r ".items[] | $2"; }
UP='.spec.containers[0].image + (.status.containerStatuses[0] | " ready=\(.ready) restarts=\(.restartCount)")'
IDENTITY='[.metadata.uid, .metadata.deletionTimestamp, (.status.containerStatuses[0] | .restartCount, .state)] | tojson'

# runs_alone DAEMON TAG
runs_alone() { prints "localhost/tidegate:$2 ready=true restarts=0" pods "$1" "$UP"; }

# leads DAEMON: its one pod says so in its metrics.
leads() {
    local address
    address=$(pods "$1" '.spec.containers[0].ports[] | select(.name == "metrics") | "\(.hostIP):\(.hostPort)"') &&
        curl --fail --silent --show-error --max-time 5 "http://$address/metrics" | grep -x 'tidegate_leading 1'
}

workload_is_untouched() {
    prints "$workload" pods shop "$IDENTITY" || fail "the workload's pod was touched"
}

# deploy BUNDLES: commits the working copy, and waits until the GitRepo is Ready at that commit with that many bundles.
deploy() {
    git -C repository add --all
    git -C repository -c user.name=Lab -c user.email=lab@tidegate.invalid commit --quiet --message "$current"
    eventually 90 "the GitRepo is Ready" prints "$(git -C repository rev-parse HEAD) True $1" \
        field fleet-default gitrepo/fleet \
        '.status.commit} {.status.conditions[?(@.type=="Ready")].status} {.status.summary.ready'
}

# settings GREETING: a bundle whose chart is on a server that only `extraCACertificates` vouches for.
settings() {
    mkdir -p repository/settings
    cat >repository/settings/fleet.yaml <<END
defaultNamespace: shop
helm: {chart: "https://127.0.0.1:8443/settings-1.0.0.tgz", values: {greeting: $1}}
END
}

report() {
    local status=$? log
    ((status)) || return 0
    set +e
    trap - ERR
    exec >&2
    for log in logs/*.log; do echo "--- $log" && tail -n 6 "$log" | cut -c 1-300; done
    for log in /var/log/pods/*/*/*.log; do echo "--- $log" && tail -n 40 "$log"; done
    echo "--- The cluster"
    timeout 5 kubectl get events -A --field-selector type=Warning | tail -n 20
    timeout 5 kubectl get pods,deployments -A
    timeout 5 tidegate status
    echo "The install test failed at: $current"
}

step "Start a node"
trap report EXIT
trap 'exit 124' TERM
set -o errtrace
trap '((BASH_SUBSHELL)) || echo "FAILED: $BASH_COMMAND, from the lines $LINENO ${BASH_LINENO[*]}" >&2' ERR
cover_machine
start_containerd "$source"
ctr images import --base-name localhost/tidegate "$image" >logs/import.log 2>&1 &
importing=$!
start_control_plane
wait "$importing"
version=$(tidegate --version | cut -d ' ' -f 2)
ctr images tag "localhost/tidegate:$version" localhost/tidegate:next >/dev/null
start_kubelet

helm package --destination packages dist/charts/* >/dev/null

step "Serve a repository and a chart"
git init --quiet --initial-branch=main repository
background git git daemon --listen=127.0.0.1 --export-all --base-path="$PWD"
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=authority -keyout ca.key -out ca.crt 2>logs/openssl.log
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=charts -keyout charts.key -out charts.crt -CA ca.crt -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>logs/openssl.log
helm package "$fixtures/settings" >/dev/null
# With its length stated, the answer is whole however the server then closes.
mkdir https
printf 'HTTP/1.0 200 OK\r\nContent-Length: %s\r\n\r\n' "$(wc -c <settings-1.0.0.tgz)" |
    cat - settings-1.0.0.tgz >https/settings-1.0.0.tgz
background charts env -C https openssl s_server -HTTP -accept 127.0.0.1:8443 -cert ../charts.crt -key ../charts.key

step "Have the API server judge the charts, under the restricted Pod Security Standard"
kubectl create namespace $SYSTEM >/dev/null
kubectl label namespace $SYSTEM pod-security.kubernetes.io/warn=restricted >/dev/null
for chart in tidegate tidegate-agent; do
    # The Prometheus operator's kinds are not installed.
    off=metrics.serviceMonitor.enabled=false
    [[ $chart == tidegate-agent ]] || off+=,monitoring.alerts.enabled=false
    for values in /dev/null "$fixtures/all.yaml,$fixtures/all-$chart.yaml"; do
        helm template $chart dist/charts/$chart --values "$values" --set "$off" |
            kubectl apply --server-side --dry-run=server --warnings-as-errors -f - >/dev/null
    done
done
kubectl label namespace $SYSTEM pod-security.kubernetes.io/warn- >/dev/null

step "Install the CRDs and the controller"
# Nothing listens at the proxy's address, so the agent reaches the hub only if the chart exempts the API server.
cat >values.yaml <<END
image: {repository: localhost/tidegate, pullPolicy: Never}
hostNetwork: true
proxy: {https: "http://127.0.0.1:1"}
END
helm install tidegate-crd "packages/tidegate-crd-$version.tgz" --wait --timeout 60s >/dev/null
crds=$(kubectl get crds -o name)
[[ $crds == *gitrepos.fleet.cattle.io* ]] || fail "the CRDs were not installed"
helm install tidegate "packages/tidegate-$version.tgz" --values values.yaml --set-file extraCACertificates=ca.crt \
    --wait --timeout 90s >/dev/null
runs_alone tidegate-controller "$version"

step "Join the cluster"
tidegate cluster add edge-01 --label env=prod >edge-01.bootstrap 2>logs/cluster-add.log
helm install tidegate-agent "packages/tidegate-agent-$version.tgz" --values values.yaml \
    --set-file bootstrap=edge-01.bootstrap --wait --timeout 90s >/dev/null
runs_alone tidegate-agent "$version"

step "Deploy a kustomization and a remote chart from git"
cp -R "$fixtures/shop" repository/
settings hello
kubectl apply -f - >/dev/null <<END
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: fleet, namespace: fleet-default}
spec:
  repo: git://127.0.0.1/repository
  branch: main
  pollingInterval: 1s
  targets: [{clusterSelector: {matchLabels: {env: prod}}}]
END
deploy 2
prints hello field shop configmap/settings .data.greeting
prints "localhost/sleep:1 ready=true restarts=0" pods shop "$UP"
workload=$(pods shop "$IDENTITY")

step "Render the agent's chart with the image's own CLI"
kubectl -n $SYSTEM exec deployment/tidegate-controller -- \
    tidegate render /usr/share/tidegate/charts/tidegate-agent >rendered.yaml
grep -q '^kind: Deployment' rendered.yaml

step "Upgrade the hub to an image that cannot start"
controller=$(pods tidegate-controller .metadata.name)
helm upgrade tidegate "packages/tidegate-$version.tgz" --reuse-values \
    --set-string image.repository=localhost/sleep,image.tag=1 >/dev/null
eventually 60 "the new pod has failed" prints true \
    pods tidegate-controller 'select(.status.containerStatuses[0].restartCount > 0) | true'
settings still
deploy 2
prints still field shop configmap/settings .data.greeting
prints "" field $SYSTEM "pod/$controller" .metadata.deletionTimestamp

step "Upgrade the hub with Helm, and turn on the dashboard"
helm upgrade tidegate "packages/tidegate-$version.tgz" --reuse-values --set image.repository=localhost/tidegate,image.tag=next \
    --set dashboard.enabled=true,dashboard.oidc.issuer=http://127.0.0.1:1,dashboard.oidc.clientID=dashboard \
    --wait --timeout 90s >/dev/null
eventually 30 "the new controller runs alone" runs_alone tidegate-controller next
eventually 20 "the new controller leads" leads tidegate-controller
workload_is_untouched
runs_alone tidegate-dashboard next
prints 401 curl --silent --output /dev/null --write-out '%{http_code}' http://127.0.0.1:9480/api/v1/bundles

step "Upgrade the agent with a bundle"
cp -R dist/charts/tidegate-agent repository/agent
sed 's/pullPolicy: Never/&, tag: next/' values.yaml >repository/agent/next.yaml
cat >repository/agent/fleet.yaml <<END
defaultNamespace: $SYSTEM
helm: {chart: ., releaseName: tidegate-agent, takeOwnership: true, valuesFiles: [next.yaml]}
END
deploy 3
eventually 30 "the new agent runs alone" runs_alone tidegate-agent next
eventually 20 "the new agent leads" leads tidegate-agent
settings again
deploy 3
prints again field shop configmap/settings .data.greeting
runs_alone tidegate-agent next
workload_is_untouched

step "Remove a bundle"
rm -r repository/settings
deploy 2
eventually 30 "the chart is removed" prints "" kubectl -n shop get configmap/settings --ignore-not-found

step "Stop a crash loop, a failing readiness probe and a failing migration at the canary"
test_canary

step "Delete the second Cluster, and have doctor check the hub and the member"
kubectl -n fleet-default delete clusters.fleet.cattle.io/edge-02 --timeout=20s >/dev/null
tidegate doctor >logs/doctor.log

step "Check that the controller was refused nothing"
grep -q '"verb":"delete"' audit.log || fail "the audit log lacks the controller's calls"
prints "" jq -r 'select(.responseStatus.code == 403) | .responseStatus.message' audit.log

step "Uninstall"
for release in tidegate-crd tidegate tidegate-agent; do
    helm uninstall $release --wait --timeout 60s >/dev/null
done
eventually 60 "the daemons are gone" prints "" kubectl -n $SYSTEM get pods,deployments -o name
prints "" helm list --short
prints "$crds" kubectl get crds -o name
prints "" kubectl get crds -o 'jsonpath={.items[*].metadata.deletionTimestamp}'
prints 1 field shop deployment/shop .status.readyReplicas
workload_is_untouched
step "Passed"
