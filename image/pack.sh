#!/usr/bin/env bash
# Packs a folder as an OCI archive of one layer, without root: pack.sh ROOT ARCHIVE TAG COMMAND...
# The same files give the same digest. The Dockerfile's last stage sets the same user, PATH and command.
set -euo pipefail

root=$1 archive=$2 tag=$3
shift 3
command=$(printf '"%s",' "$@")
case $(uname -m) in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
*) echo "Images are made for amd64 and arm64, not for $(uname -m)" >&2 && exit 1 ;;
esac

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
layout=$scratch/layout
mkdir -p "$layout/blobs/sha256"

pack() { tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner "$@"; }
digest() { sha256sum <"$1" | cut -d ' ' -f 1; }
# Stores standard input as a blob of the given media type, and prints the fields that refer to it.
store() {
    local hash
    cat >"$scratch/blob"
    hash=$(digest "$scratch/blob")
    printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' \
        "$1" "$hash" "$(wc -c <"$scratch/blob")"
    mv "$scratch/blob" "$layout/blobs/sha256/$hash"
}

pack --file "$scratch/layer" --directory "$root" .
layer=$(gzip "-${GZIP_LEVEL:-6}" --no-name <"$scratch/layer" | store layer.v1.tar+gzip)
config=$(
    store config.v1+json <<END
{
  "os": "linux",
  "architecture": "$architecture",
  "config": {"User": "65532:65532", "Env": ["PATH=/usr/bin"], "Cmd": [${command%,}]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest "$scratch/layer")"]}
}
END
)
manifest=$(
    store manifest.v1+json <<END
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": {$config}, "layers": [{$layer}]}
END
)
cat >"$layout/index.json" <<END
{"schemaVersion": 2, "manifests": [{$manifest, "annotations": {"org.opencontainers.image.ref.name": "$tag"}}]}
END
echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
pack --file "$archive" --directory "$layout" oci-layout index.json blobs
