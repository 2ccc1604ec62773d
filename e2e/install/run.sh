#!/usr/bin/env bash
# Runs the install test in namespaces and cgroups of its own, and leaves nothing behind.
#   run.sh IMAGE DIST LAB_BIN   the archives of `make image` and `make dist`, and the folder with Kubernetes
#   run.sh --check              says why this machine cannot run it; exits 77 if installing programs would not help
set -euo pipefail

TIME_LIMIT=10m
here=$(realpath "$(dirname "$0")")
PATH=$PATH:/usr/sbin:/sbin
isolate=(unshare --net --mount --pid --ipc --uts --cgroup --fork --kill-child --mount-proc)

unable() {
    echo "The install test cannot run here: $2" >&2
    exit "$1"
}

has_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# The folders under which the test makes its cgroups: one with v2, and one for each hierarchy with v1.
cgroup_parents() {
    local controllers path
    if has_cgroup_v2; then
        # A cgroup that has processes cannot hand controllers down, unless it is the root.
        echo /sys/fs/cgroup
        return
    fi
    while IFS=: read -r _ controllers path; do
        [[ -z $controllers ]] || echo "/sys/fs/cgroup/${controllers#name=}${path%/}"
    done </proc/self/cgroup
}

check() {
    local parent program missing=()
    [[ $(uname -s) == Linux ]] || unable 77 "it needs Linux"
    ((EUID == 0)) || unable 77 "it needs root; try: make test-install SUDO=sudo"
    "${isolate[@]}" true || unable 77 "namespaces cannot be made"
    [[ -c /dev/kmsg ]] || unable 77 "the kubelet needs /dev/kmsg"
    "${isolate[@]}" sh -ec 'mount -t tmpfs tmpfs /run; cd /run; mkdir a b c; mount -t overlay -o lowerdir=a:b none c' ||
        unable 77 "containerd needs overlayfs"
    for parent in $(cgroup_parents); do
        [[ -w $parent ]] || unable 77 "cgroups cannot be made in $parent"
    done
    if has_cgroup_v2 && ! grep -qw memory /sys/fs/cgroup/cgroup.subtree_control; then
        unable 77 "the root cgroup hands down no memory controller"
    fi
    for program in containerd ctr runc ip jq curl git strip; do
        command -v "$program" >/dev/null || missing+=("$program")
    done
    ((${#missing[@]} == 0)) ||
        unable 1 "it lacks ${missing[*]}; on Debian, install containerd runc iproute2 jq curl git binutils"
}

clean_up() {
    local status=$? cgroup
    trap '' INT TERM HUP
    ((status != 124)) || echo "A step of the install test, or the whole of it, ran out of time" >&2
    # Every process in a PID namespace ends with its first, and every mount with the last process.
    if [[ -n $(jobs -rp) ]]; then
        kill -KILL "$test" 2>/dev/null || true
        wait "$test" 2>/dev/null || true
    fi
    for cgroup in "${cgroups[@]}"; do
        for _ in {1..100}; do
            find "$cgroup" -depth -type d -delete 2>/dev/null && continue 2
            sleep 0.1
        done
        echo "Cannot remove the cgroup $cgroup" >&2
        status=1
    done
    rm -rf --one-file-system "$scratch"
    exit "$status"
}

check
[[ ${1:-} != --check ]] || exit 0
image=$(realpath "$1") dist=$(realpath "$2") lab_bin=$(realpath "$3")

cgroups=()
scratch=$(mktemp -d -t tidegate-install-XXXXXX)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
# The CLI and the charts under test are the archive's, and not the checkout's.
mkdir "$scratch/dist"
tar --extract --file "$dist" --strip-components=1 --directory "$scratch/dist"
for parent in $(cgroup_parents); do
    mkdir "$parent/${scratch##*/}"
    cgroups+=("$parent/${scratch##*/}")
    # In v1, a new cpuset takes no process until it has CPUs and memory.
    if [[ $parent == /sys/fs/cgroup/cpuset* ]]; then
        for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"${cgroups[-1]}/$file"; done
    fi
done

(
    for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    cd "$scratch"
    # The caller's kubeconfig, proxies and Helm settings must not reach the test. `timeout` runs under a shell, since
    # the first process must reap containerd's orphans.
    exec env -i "PATH=$scratch/dist/bin:$lab_bin:$PATH" "HOME=$scratch" "TMPDIR=$scratch" "${isolate[@]}" \
        bash -c '"$@"; exit' init timeout --kill-after=60 "$TIME_LIMIT" "$here/test.sh" "$image"
) &
test=$!
if has_cgroup_v2; then
    # Once test.sh runs, the cgroup is its namespace's root. The processes then make way for the pods' controllers.
    until [[ -d $scratch/logs ]] || ! kill -0 "$test" 2>/dev/null; do sleep 0.05; done
    mkdir "${cgroups[0]}/node"
    while read -r process <"${cgroups[0]}/cgroup.procs"; do
        echo "$process" 2>/dev/null >"${cgroups[0]}/node/cgroup.procs" || true
    done
    sed -E 's/[^ ]+/+&/g' "${cgroups[0]}/cgroup.controllers" >"${cgroups[0]}/cgroup.subtree_control"
fi
wait "$test"
