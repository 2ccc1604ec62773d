#!/usr/bin/env bash
# Runs the main job, drift, pruning and a chart upgrade on pairs of Kubernetes versions: versions.sh PREFIX HUB/MEMBER...
# The folder PREFIX1.29 has the programs of Kubernetes 1.29.
set -euo pipefail

prefix=$1
shift
tests=(
    rollout::every_state_is_reached_and_every_roll_up_agrees
    rollout::max_unavailable_stops_a_bad_commit_at_the_first_cluster
    drift::edits_and_deletions_are_found_and_compare_patches_exempt_them
    removal::pruning_takes_only_what_left_git_and_is_still_ours
    helm::a_chart_is_a_release_with_hooks_lookup_crds_and_history
)

log=$(mktemp)
trap 'rm "$log"' EXIT
failed=()
for pair in "$@"; do
    export LAB_HUB_BIN=$prefix${pair%/*}/bin LAB_MEMBER_BIN=$prefix${pair#*/}/bin
    echo "Hub: $("$LAB_HUB_BIN/kube-apiserver" --version). Members: $("$LAB_MEMBER_BIN/kube-apiserver" --version)."
    # Cargo succeeds when a name matches no test, so the count is checked.
    cargo test --locked --workspace --test e2e -- --exact "${tests[@]}" | tee "$log" || true
    grep --quiet "^test result: ok. ${#tests[@]} passed" "$log" || failed+=("$pair")
done
if ((${#failed[@]})); then
    echo "Failed on hub/member: ${failed[*]}" >&2
    exit 1
fi
