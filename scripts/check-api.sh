#!/usr/bin/env bash
# Fails if a program that imports the last release's public packages could no longer compile.
# Usage: scripts/check-api.sh APIDIFF_VERSION
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1
prefix=$PWD/bin/apidiff-$version
apidiff=$prefix/apidiff

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
release=$(scripts/unpack-release.sh "$work/release")

if [[ ! -x $apidiff ]]; then
	echo "Installing apidiff $version into $prefix" >&2
	GOBIN=$prefix go install "golang.org/x/exp/cmd/apidiff@$version"
fi

# The list is the release's, so that a package which has since been removed fails too.
packages=$(go list -C "$work/release" ./... | grep -Ev '/(internal|cmd|e2e|bench)(/|$)')

broken=false
for package in $packages; do
	(cd "$work/release" && "$apidiff" -w "$work/released-api" "$package")
	# apidiff exits with 0 whatever it finds, so its output decides.
	changes=$("$apidiff" -incompatible "$work/released-api" "$package")
	if [[ -n $changes ]]; then
		printf '%s\n%s\n' "$package" "$changes" >&2
		broken=true
	fi
done

if $broken; then
	echo "These changes break the Go API of release $release. Keep the old names working, and add new ones beside them." >&2
	exit 1
fi
echo "The Go API of release $release still holds."
