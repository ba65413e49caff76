#!/usr/bin/env bash
# Lints and type-checks the scripts of the console and the example shop, installing the tools when they are missing.
set -euo pipefail
cd "$(dirname "$0")/.."

# The underscore keeps Go's tools out of node_modules, where some packages ship Go files.
tools=scripts/_console
modules=$tools/node_modules

scripts/npm-install.sh $tools

# The types come from the locked uPlot, so the embedded one has to be the same.
for file in LICENSE dist/uPlot.iife.min.js dist/uPlot.min.css; do
	if ! cmp -s $modules/uplot/$file "api/console/vendor/uplot/${file#dist/}"; then
		echo "The embedded uPlot differs from the locked one. Run: cp $modules/uplot/$file api/console/vendor/uplot/" >&2
		exit 1
	fi
done

$modules/.bin/eslint --config $tools/eslint.config.js --max-warnings 0 api/console/js examples/shop/static
$modules/.bin/tsc --project $tools
