#!/usr/bin/env bash
# Writes the plain manifests into the given folder, from the chart.
set -euo pipefail
out=${1:?usage: render.sh FOLDER}
chart=$(dirname "$0")/helm/syncsleuth
mkdir -p "$out"

for size in single replicated; do
	{
		echo "# Generated from the chart and ci/$size-values.yaml by \`make generate\`. Do not edit."
		# Helm's releases differ in the blank lines that they leave.
		helm template syncsleuth "$chart" --namespace syncsleuth --values "$chart/ci/$size-values.yaml" |
			grep -vE '^(# Source: |$)'
	} >"$out/$size.yaml"
done
