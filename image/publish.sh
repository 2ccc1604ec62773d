#!/usr/bin/env bash
# Publishes a release: publish.sh VERSION FOLDER REGISTRY
# FOLDER has an image-ARCHITECTURE.tar from `make image` and an archive from `make dist` for each architecture.
# The images go to REGISTRY/tidegate, and the charts to REGISTRY/charts. FOLDER/assets gets the files of the release page.
set -euo pipefail

version=$1 folder=$2 registry=$3
source=$(dirname "$0")/..
if [[ -z $folder || -z $registry ]]; then
    echo "Name the folder and the registry: make publish FOLDER=release REGISTRY=registry.example.com/team" >&2
    exit 1
fi
image=$registry/tidegate
assets=$folder/assets
# A registry on this machine is for trying a release, and has no certificate.
plain_http=false
[[ $registry != 127.0.0.1:* && $registry != localhost:* ]] || plain_http=true
export SYFT_CHECK_FOR_APP_UPDATE=false

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -rf "$assets"
mkdir "$assets"

# All that can fail without the registry comes first, so that a mistake publishes nothing.
cp "$folder/tidegate-$version"-linux-*.tar.gz "$assets/"
syft scan --quiet "file:$source/Cargo.lock" --source-name tidegate --source-version "$version" \
    --output "spdx-json=$assets/tidegate-$version.spdx.json"
architectures=()
for archive in "$folder"/image-*.tar; do
    architecture=$(basename "$archive" .tar)
    architectures+=("${architecture#image-}")
    # This one lists what Helm and kustomize are made of.
    syft scan --quiet "oci-archive:$archive" --source-name "$image" --source-version "$version" \
        --output "spdx-json=$assets/tidegate-$version-$architecture.spdx.json"
done
cp --recursive --dereference "$source/charts" "$scratch/"
# A published chart needs no `--set image.repository`.
sed --in-place "/^image:/,/^[a-z]/ s|^  repository: .*|  repository: $image|" "$scratch"/charts/*/values.yaml
helm package --destination "$assets" "$scratch"/charts/*
(cd "$assets" && sha256sum -- * >"$scratch/SHA256SUMS")
mv "$scratch/SHA256SUMS" "$assets/"

for architecture in "${architectures[@]}"; do
    oras copy --to-plain-http=$plain_http --from-oci-layout "$folder/image-$architecture.tar:$version" "$image:$version-$architecture"
    oras manifest fetch --plain-http=$plain_http --descriptor "$image:$version-$architecture" |
        jq --arg architecture "$architecture" '.platform = {os: "linux", $architecture}' >>"$scratch/manifests"
done
jq --slurp '{schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json", manifests: .}' "$scratch/manifests" |
    oras manifest push --plain-http=$plain_http "$image:$version" -
for chart in "$assets"/*.tgz; do
    helm push --plain-http=$plain_http "$chart" "oci://$registry/charts"
done
