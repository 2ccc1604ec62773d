#!/usr/bin/env bash
# Tests the dashboard in headless Chromium and Firefox, against a hub and two members. Needs Tidegate's programs on the
# PATH, and LAB_BIN. CHROMIUM and FIREFOX name the browsers, and SCREENSHOTS a folder for a picture of each view. The
# arguments go to `node --test`, such as --test-name-pattern=map.
set -euo pipefail
cd "$(dirname "$0")"

CHROMIUM=${CHROMIUM:-$(command -v chromium || command -v chromium-browser || command -v google-chrome || true)}
[[ -n $CHROMIUM ]] || { echo "Install chromium, or set CHROMIUM to its program" >&2; exit 1; }
FIREFOX=${FIREFOX:-$(command -v firefox-esr || command -v firefox || true)}
[[ -n $FIREFOX ]] || { echo "Install firefox, or set FIREFOX to its program" >&2; exit 1; }
export CHROMIUM FIREFOX

./install.sh
exec tidegate-lab a,b node --test --test-reporter=spec "$@" dashboard.test.js
