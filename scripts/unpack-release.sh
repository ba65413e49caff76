#!/usr/bin/env bash
# Unpacks the source of the last release into a folder, and prints its short commit id.
# Usage: scripts/unpack-release.sh FOLDER
set -euo pipefail

# The API guard, the upgrade tests and the benchmark all take the release from this line.
release=209bf8211ea484188e0b273d80b48c5f4c0526f9

folder=$1
root=$(cd "$(dirname "$0")/.." && pwd)

if ! git -C "$root" cat-file -e "$release^{commit}" 2>/dev/null; then
	echo "This copy of the repository lacks the last release, commit $release." >&2
	echo "In a shallow clone, run 'git fetch --unshallow'. Without git history, make a full clone." >&2
	exit 1
fi

mkdir -p "$folder"
git -C "$root" archive "$release" | tar -x -C "$folder"
echo "${release:0:7}"
