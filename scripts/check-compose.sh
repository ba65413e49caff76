#!/usr/bin/env bash
# Validates docker-compose.yml for both brokers. No Docker engine is needed.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=$PWD/bin/docker-compose

if docker compose version >/dev/null 2>&1; then
	compose=(docker compose)
elif command -v docker-compose >/dev/null; then
	compose=(docker-compose)
else
	compose=("$prefix/bin/docker-compose")
	if [[ ! -x ${compose[0]} ]]; then
		if ! command -v micromamba >/dev/null; then
			echo "Found neither Docker Compose nor micromamba to install it with. Please install one of them." >&2
			exit 1
		fi
		echo "Installing Docker Compose into $prefix" >&2
		rm -rf "$prefix"
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge docker-compose
	fi
fi

validate() {
	"${compose[@]}" --env-file /dev/null --file docker-compose.yml "$@" config --quiet
}

VOUCHERD_ADMIN_KEY=placeholder validate
VOUCHERD_ADMIN_KEY=placeholder validate --profile redis-log
if VOUCHERD_ADMIN_KEY='' validate 2>/dev/null; then
	echo "docker-compose.yml must not work without VOUCHERD_ADMIN_KEY." >&2
	exit 1
fi
echo "docker-compose.yml is valid."
