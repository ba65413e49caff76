#!/bin/sh
# Builds static release archives and their checksums.
# Usage: dist.sh VERSION FOLDER OS/ARCH...
set -eu

version=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
shift 2
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -f "$folder"/voucherd_*.tar.gz

for platform; do
	name="voucherd_${version}_${platform%/*}_${platform#*/}"
	mkdir -p "$stage/$name/deploy"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -ldflags "-s -w -X main.version=$version" -trimpath -o "$stage/$name/voucherd" ./cmd/voucherd
	cp -R README.md CONTRIBUTING.md docs "$stage/$name/"
	cp deploy/*.conf deploy/alerts.yml "$stage/$name/deploy/"
	tar -C "$stage" -czf "$folder/$name.tar.gz" "$name"
	echo "$folder/$name.tar.gz"
done

cd "$folder"
if command -v sha256sum >/dev/null; then
	sha256sum voucherd_*.tar.gz >SHA256SUMS
else
	shasum -a 256 voucherd_*.tar.gz >SHA256SUMS
fi
