#!/usr/bin/env bash
# Installs the locked packages of a folder, unless they are installed. Usage: npm-install.sh FOLDER
set -euo pipefail

command -v npm >/dev/null || "$(dirname "$0")/require.sh" npm
cd "$1"
if ! cmp -s package-lock.json node_modules/.installed-lock.json; then
	npm ci --ignore-scripts --no-audit --no-fund
	cp package-lock.json node_modules/.installed-lock.json
fi
