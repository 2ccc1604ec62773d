# shellcheck shell=bash
# Part of test.sh: pods that really fail must stop at the canary. That is edge-01, the real node. The Cluster edge-02
# stands for production, and needs no agent, as only what the hub tells it to run is checked.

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

# promoted FAULT CLUSTER: the deployment ID that the hub tells the cluster to run.
promoted() {
    kubectl get bundledeployments -A -l "fleet.cattle.io/bundle-name=trials-$1,fleet.cattle.io/cluster=$2" \
        -o 'jsonpath={.items[0].spec.deploymentID}'
}

production_has_caught_up() {
    local fault canary
    for fault in "${FAULTS[@]}"; do
        canary=$(promoted "$fault" edge-01) && [[ -n $canary ]] && prints "$canary" promoted "$fault" edge-02 || return
    done
}

# good_release VERSION
good_release() {
    local fault DEADLINE=90s
    rm -f trials/migration/job.yaml
    for fault in "${FAULTS[@]}"; do trial_bundle "$fault" "$1" ""; done
    commit_trials "Release $1"
    tidegate wait trials --commit "$(git -C trials rev-parse HEAD)" --cluster edge-01 --timeout 80s >/dev/null
    eventually 30 "a good commit has passed the canary" production_has_caught_up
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
    local -A before
    git init --quiet --initial-branch=main trials
    kubectl apply -f - >/dev/null <<END
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: trials, namespace: fleet-default}
spec: {repo: "git://127.0.0.1/trials", branch: main, pollingInterval: 1s, targets: [{clusterSelector: {}}]}
END
    good_release 1
    for fault in "${FAULTS[@]}"; do before[$fault]=$(promoted "$fault" edge-02); done

    bad_release
    for fault in "${FAULTS[@]}"; do
        eventually 60 "the rollout of trials-$fault has halted" has_halted "$fault"
        [[ $(promoted "$fault" edge-01) != "${before[$fault]}" ]] || fail "the canary never got trials-$fault"
        prints "${before[$fault]}" promoted "$fault" edge-02
    done
    (($(kubectl -n trials get pods -l app=crash,version=2 -o 'jsonpath={..restartCount}') > 0)) || fail "no pod has crashed"
    prints 1 field trials job/migrate .status.failed
    prints 1 field trials deployment/migration .spec.template.metadata.labels.version

    good_release 3
}
