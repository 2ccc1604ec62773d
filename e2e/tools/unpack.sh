#!/usr/bin/env bash
# Unpacks the Debian package of one program into a folder, which needs no root: unpack.sh FOLDER PROGRAM
set -euo pipefail
folder=$1 program=$2

command -v apt-get >/dev/null || { echo "Put $program on the PATH" >&2; exit 1; }
[[ ! -x $folder/usr/bin/$program ]] || exit 0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$folder" "$scratch/partial"
cd "$scratch"
apt=(apt-get -qq -o "Dir::State::Lists=$scratch" -o "Dir::Cache=$scratch")
# Older releases have promtool in the package of Prometheus.
download() { "$@" download "$program" || { [[ $program == promtool ]] && "$@" download prometheus; }; }
download apt-get -qq || { "${apt[@]}" update && download "${apt[@]}"; }
dpkg -x ./*.deb "$folder"
# Debian's build reads its templates from a fixed path. One of the same length leads there from the folder `usr`.
if [[ $program == prometheus-alertmanager ]]; then
    LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|././/share/prometheus/alertmanager|g' "$folder/usr/bin/$program"
fi
