#!/usr/bin/env bash
# Puts syncsleuth on the job's PATH: the release that the Action is pinned to, or else a build of the Action's source.
set -euo pipefail

if command -v syncsleuth >/dev/null; then
	exit 0
fi
bin=$RUNNER_TEMP/syncsleuth
mkdir -p "$bin"

if [[ $ACTION_REF =~ ^v[0-9]+\.[0-9]+\.[0-9]+ && $RUNNER_OS != Windows ]]; then
	os=linux arch=amd64
	[[ $RUNNER_OS != macOS ]] || os=darwin
	[[ $RUNNER_ARCH != ARM64 ]] || arch=arm64
	archive=syncsleuth_${ACTION_REF#v}_${os}_$arch.tar.gz
	cd "$bin"
	for file in "$archive" checksums.txt; do
		curl --fail --silent --show-error --location --retry 3 --output "$file" \
			"$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/$file"
	done
	sum=(sha256sum)
	command -v sha256sum >/dev/null || sum=(shasum -a 256)
	if ! grep -qxF "$("${sum[@]}" "$archive")" checksums.txt; then
		echo "::error::$archive does not match its checksum"
		exit 1
	fi
	tar -xzf "$archive" syncsleuth
else
	GOWORK=off CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -trimpath -o "$bin/" ./services/syncsleuth
fi
echo "$bin" >>"$GITHUB_PATH"
