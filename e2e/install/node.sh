# shellcheck shell=bash
# A cluster of one real node, for test.sh. It works in the current folder, inside the namespaces that run.sh makes.

# Nothing routes Service addresses, so the API server listens on the one that pods are told.
API_ADDRESS=127.200.0.1
# The kubelet refuses 127/8 as a node's address, so the loopback device also gets one from a range for documentation.
NODE_ADDRESS=192.0.2.1

# background NAME COMMAND...
background() {
    "${@:2}" >"logs/$1.log" 2>&1 &
}

ctr() {
    timeout 120 ctr --address /run/containerd/containerd.sock --namespace k8s.io "$@"
}

# Covers every path of the machine that the kubelet or containerd would write to.
cover_machine() {
    local folder setting controllers
    ip link set lo up
    ip address add $NODE_ADDRESS/32 dev lo
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /var/log
    mkdir -p /run/lib/{upper,work}
    mount -t overlay -o lowerdir=/var/lib,upperdir=/run/lib/upper,workdir=/run/lib/work overlay /var/lib
    for folder in /var/lib/{kubelet,containerd}; do
        mkdir -p "$folder"
        mount -t tmpfs tmpfs "$folder"
    done

    # The kubelet sets these unless it finds its own values there.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        echo "${setting#*=}" >"/run/${setting//[\/=]/-}"
        mount --bind "/run/${setting//[\/=]/-}" "/proc/sys/${setting%=*}"
    done

    # Mounted anew in a cgroup namespace, a hierarchy has the test's own cgroup as its root.
    if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
        umount --lazy /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
    else
        umount --lazy /sys/fs/cgroup
        mount -t tmpfs tmpfs /sys/fs/cgroup
        while IFS=: read -r _ controllers _; do
            [[ -n $controllers ]] || continue
            mkdir "/sys/fs/cgroup/${controllers#name=}"
            mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
        done </proc/self/cgroup
    fi
    mount --make-rshared /
}

start_control_plane() {
    local token
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >tokens.csv
    openssl genrsa -out accounts.key 2048 2>/dev/null
    cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:tidegate-system:tidegate-controller"]}]
END
    export KUBECONFIG=$PWD/kubeconfig
    install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: lab
clusters: [{name: lab, cluster: {server: "https://$API_ADDRESS", certificate-authority: "$PWD/pki/apiserver.crt"}}]
users: [{name: lab, user: {token: "$token"}}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
END
    background etcd etcd --data-dir=/run/etcd --listen-client-urls=http://127.0.0.1:2379 \
        --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380
    background apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=pki \
        --bind-address=$API_ADDRESS --advertise-address=$API_ADDRESS --secure-port=443 \
        --endpoint-reconciler-type=none --service-cluster-ip-range=127.200.0.0/16 \
        --authorization-mode=RBAC --token-auth-file=tokens.csv --service-account-issuer=https://localhost \
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
        --kubelet-preferred-address-types=Hostname --audit-policy-file=audit.yaml --audit-log-path=audit.log
    eventually 60 "the API server is ready" kubectl get --raw /readyz
    background controller-manager kube-controller-manager --kubeconfig="$KUBECONFIG" --secure-port=0 \
        --leader-elect=false --service-account-private-key-file=accounts.key --root-ca-file=pki/apiserver.crt \
        --flex-volume-plugin-dir=/run/volume-plugins
    background scheduler kube-scheduler --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false
}

# start_containerd SOURCE: also loads localhost/sleep:1, which serves as every pod's sandbox and as a workload.
start_containerd() {
    # Pods use the host's network, so no plugin runs. But a node is ready only with a configuration.
    mkdir cni
    echo '{"cniVersion": "0.3.1", "name": "lo", "plugins": [{"type": "loopback"}]}' >cni/lo.conflist
    cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/sleep:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {conf_dir = "$PWD/cni"}
END
    background containerd containerd --config containerd.toml
    "$1/image/add.sh" sleep "$(command -v sleep)"
    "$1/image/pack.sh" sleep sleep.tar 1 sleep infinity
    eventually 30 "containerd answers" ctr version
    ctr images import --base-name localhost/sleep sleep.tar >/dev/null
}

start_kubelet() {
    cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /run/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
END
    background kubelet kubelet --config=kubelet.yaml --kubeconfig="$KUBECONFIG" --hostname-override=localhost \
        --node-ip=$NODE_ADDRESS
    eventually 60 "the node is ready" kubectl wait --for=condition=Ready node/localhost --timeout=0
}
