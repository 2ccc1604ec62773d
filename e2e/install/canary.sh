# shellcheck shell=bash
# Part of test.sh: pods that really fail must stop at the canary, which is edge-01. The Cluster edge-02 stands for
# production. It is the same node under a second agent, and gets the bundles in a namespace of its own.

FAULTS=(crash probe migration)

# trial_bundle FAULT VERSION FIELDS: a Deployment whose container has these fields too.
trial_bundle() {
    mkdir -p "trials/$1"
    cat >"trials/$1/fleet.yaml" <<END
defaultNamespace: trials
rolloutStrategy:
  progressDeadline: $DEADLINE
  partitions:
    - {name: canary, clusterName: edge-01, gate: {soak: 6s}}
    - {name: rest, clusterName: edge-02}
targetCustomizations: [{clusterName: edge-02, defaultNamespace: production}]
END
    cat >"trials/$1/deployment.yaml" <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: $1}
spec:
  selector: {matchLabels: {app: $1}}
  template:
    metadata: {labels: {app: $1, version: "$2"}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: "localhost/sleep:1", imagePullPolicy: Never, $3}]
END
}

commit_trials() {
    git -C trials add --all
    git -C trials -c user.name=Lab -c user.email=lab@tidegate.invalid commit --quiet --message "$1"
}

# version_in NAMESPACE FAULT
version_in() { field "$1" "deployment/$2" .spec.template.metadata.labels.version; }

# good_release VERSION
good_release() {
    local fault DEADLINE=90s
    rm -f trials/migration/job.yaml
    for fault in "${FAULTS[@]}"; do trial_bundle "$fault" "$1" ""; done
    commit_trials "Release $1"
    tidegate wait trials --commit "$(git -C trials rev-parse HEAD)" --timeout 80s >/dev/null 2>logs/wait.log
    for fault in "${FAULTS[@]}"; do prints "$1" version_in production "$fault"; done
}

bad_release() {
    local DEADLINE=25s
    # This pod is ready for two seconds after each start, so only the soak can tell that it is bad.
    trial_bundle crash 2 'command: [sleep, "2"]'
    trial_bundle probe 2 'readinessProbe: {exec: {command: [sleep, never]}, periodSeconds: 1}'
    trial_bundle migration 2 ""
    cat >trials/migration/job.yaml <<END
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
spec:
  backoffLimit: 0
  template:
    spec:
      hostNetwork: true
      restartPolicy: Never
      containers: [{name: migrate, image: "localhost/sleep:1", imagePullPolicy: Never, command: [sleep, never]}]
END
    commit_trials "Release 2"
}

has_halted() { [[ -n $(field fleet-default "bundle/trials-$1" .status.rollout.halted) ]]; }

test_canary() {
    local fault
    tidegate cluster add edge-02 >edge-02.bootstrap 2>logs/cluster-add.log
    background second-agent tidegate-agent --bootstrap-kubeconfig=edge-02.bootstrap --system-namespace=second-agent
    local agent=$!
    kubectl -n fleet-default wait --for=condition=Ready clusters.fleet.cattle.io/edge-02 --timeout=25s >/dev/null
    git init --quiet --initial-branch=main trials
    kubectl apply -f - >/dev/null <<END
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: trials, namespace: fleet-default}
spec: {repo: "git://127.0.0.1/trials", branch: main, pollingInterval: 1s, targets: [{clusterSelector: {}}]}
END
    good_release 1

    bad_release
    for fault in "${FAULTS[@]}"; do
        eventually 60 "the rollout of trials-$fault has halted" has_halted "$fault"
        prints 1 version_in production "$fault"
    done
    (($(kubectl -n trials get pods -l app=crash,version=2 -o 'jsonpath={..restartCount}') > 0)) || fail "no pod has crashed"
    prints 1 field trials job/migrate .status.failed
    prints 2 version_in trials probe
    prints 1 version_in trials migration
    prints "" kubectl -n production get jobs -o name

    good_release 3
    kill "$agent"
}
