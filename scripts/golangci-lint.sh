#!/usr/bin/env bash
# Runs one version of golangci-lint, since each finds different things.
# Usage: scripts/golangci-lint.sh VERSION ARGUMENT...
set -euo pipefail

version=$1
shift
prefix=$(cd "$(dirname "$0")/.." && pwd)/bin/golangci-lint-$version

if [[ $(golangci-lint version --short 2>/dev/null) == "$version" ]]; then
	exec golangci-lint "$@"
fi

if [[ ! -x $prefix/bin/golangci-lint ]]; then
	echo "Installing golangci-lint $version into $prefix" >&2
	rm -rf "$prefix"
	# A ready-made build takes seconds where compiling takes minutes.
	if ! { command -v micromamba >/dev/null &&
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "golangci-lint==$version"; }; then
		GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	fi
fi
exec "$prefix/bin/golangci-lint" "$@"
