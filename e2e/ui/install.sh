#!/usr/bin/env bash
# Installs the pinned packages, unless they are there already.
set -euo pipefail
cd "$(dirname "$0")"

[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --loglevel=error
