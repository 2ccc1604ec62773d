#!/usr/bin/env bash
# Packs all that an install needs, so that it needs no checkout: dist.sh ARCHIVE BIN
# BIN has Tidegate's programs. The archive unpacks into one folder of its own name, and ARCHIVE.sha256 is its checksum.
set -euo pipefail
umask 022

archive=$1 bin=$2
source=$(dirname "$0")/..
name=$(basename "$archive" .tar.gz)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
install -D --strip --target-directory "$scratch/$name/bin" "$bin"/tidegate{,-controller,-agent}
# With links resolved, each chart's folder is whole by itself.
cp --recursive --dereference --no-preserve=mode \
    "$source"/{charts,docs,examples,LICENSE,README.md,CHANGELOG.md,CONTRIBUTING.md} "$scratch/$name/"

mkdir -p "$(dirname "$archive")"
tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --directory "$scratch" "$name" | gzip "-${GZIP_LEVEL:-6}" >"$archive"
(cd "$(dirname "$archive")" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
