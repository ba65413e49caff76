#!/usr/bin/env bash
# Lints openapi.yaml, and compiles examples/typescript against the types generated from it.
# It installs the tools when they are missing.
set -euo pipefail
cd "$(dirname "$0")/.."

example=examples/typescript
scripts/npm-install.sh $example

REDOCLY_TELEMETRY=off REDOCLY_SUPPRESS_UPDATE_NOTICE=true $example/node_modules/.bin/redocly lint api/openapi.yaml
npm --prefix $example --no-update-notifier run check
