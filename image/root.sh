#!/usr/bin/env bash
# Lays out the files of Tidegate's image, for both `make image` and the Dockerfile: root.sh ROOT BIN TOOLS
# BIN has Tidegate's programs. TOOLS is a conda-forge folder with helm, kustomize and ca-certificates.
set -euo pipefail
umask 022

root=$1 bin=$2 tools=$3
source=$(dirname "$0")/..
if [[ $(uname -s) != Linux ]]; then
    echo "The image takes this machine's libraries, so it must be made on Linux. Use the Dockerfile." >&2
    exit 1
fi

rm -rf "$root"
# `tidegate render` gives Helm `cat` as its post-renderer.
"$source/image/add.sh" "$root" "$bin"/tidegate{,-controller,-agent} "$tools"/bin/{helm,kustomize} "$(command -v cat)"
strip "$root"/usr/bin/tidegate*

# Mozilla's list, since this machine's own may hold private authorities.
install -D -m 644 "$tools/ssl/cacert.pem" "$root/etc/ssl/certs/ca-certificates.crt"
echo 'tidegate:x:65532:65532::/nonexistent:/sbin/nologin' >"$root/etc/passwd"
echo 'tidegate:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
install -d -m 1777 "$root/tmp"

share=$root/usr/share/tidegate
install -D -m 644 "$source/LICENSE" "$share/LICENSE"
mkdir "$share/charts"
cp -R "$source/charts/tidegate-agent" "$share/charts/"
chmod -R u=rwX,go=rX "$share"
