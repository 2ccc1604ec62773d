#!/usr/bin/env bash
# Lints the dashboard and its tests, and checks the dashboard's types.
set -euo pipefail
cd "$(dirname "$0")/../.."

e2e/ui/install.sh
e2e/ui/node_modules/.bin/eslint --config e2e/ui/eslint.config.js --max-warnings 0 src/cli/ui/assets e2e/ui
e2e/ui/node_modules/.bin/tsc --project e2e/ui
