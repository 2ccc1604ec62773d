#!/bin/sh
# Installs conda-forge packages into a folder, without root: install.sh FOLDER PACKAGE...
set -eu

folder=$1
shift
echo "Installing $* into $folder (once)" >&2
rm -rf "$folder"
mkdir -p "$(dirname "$folder")"

installer=$(command -v micromamba || command -v mamba || command -v conda || true)
if [ -n "$installer" ]; then
    "$installer" create --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
else
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    if ! python3 -m venv "$scratch" >&2; then
        echo "This needs micromamba, mamba, conda, or Python 3 with venv. Or set LAB_BIN to a folder with the programs." >&2
        exit 1
    fi
    "$scratch/bin/pip" install py-rattler >&2
    "$scratch/bin/python" "$(dirname "$0")/install_with_rattler.py" "$folder" "$@" >&2
fi
touch "$folder/.installed"
