# shellcheck shell=bash
# Source this file to install the programs that `make fresh` and `make e2e` need, and to put them on PATH.

debian_programs() {
	local sudo=() missing=() package
	for package in curl git make redis-server prometheus-alertmanager; do
		dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
	done
	command -v chromium >/dev/null || missing+=(chromium)
	((${#missing[@]})) || return 0
	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" apt-get update -qq
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# conda_environment PREFIX PACKAGE... installs the packages there, unless they are what it already holds.
conda_environment() {
	local prefix=$1
	shift
	[[ $(cat "$prefix/wanted" 2>/dev/null) != "$*" ]] || return 0
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
	echo "$*" >"$prefix/wanted"
}

# The test cluster builds the programs that KUBEBUILDER_ASSETS lacks. It builds etcd, since conda-forge's is too old.
conda_programs() {
	local cache=${XDG_CACHE_HOME:-$HOME/.cache}/syncsleuth
	conda_environment "$cache/programs" \
		actionlint=1.7.12 docker-compose=5.5.1 goreleaser=2.11.2 kubernetes-helm=4.2.0 prometheus=2.34.0 shellcheck
	conda_environment "$cache/control-plane" kubernetes-server=1.34.3 kubernetes-client=1.34.3
	export PATH=$cache/programs/bin:$cache/control-plane/bin:$PATH KUBEBUILDER_ASSETS=$cache/control-plane/bin
}

# The browser tests load axe-core, an accessibility check, into each page. Argo CD's panel is tested with its Reacts.
npm_programs() {
	local cache=${XDG_CACHE_HOME:-$HOME/.cache}/syncsleuth axe=4.14.1 react
	local install=(npm install --silent --no-audit --no-fund --ignore-scripts --prefix)
	export AXE_CORE=$cache/axe-core/$axe/node_modules/axe-core/axe.min.js REACT_DIR=$cache/react
	[[ -f $AXE_CORE ]] || "${install[@]}" "$cache/axe-core/$axe" "axe-core@$axe"
	for react in 16.14.0 19.2.0; do
		[[ -d $REACT_DIR/$react/node_modules/react-dom ]] ||
			"${install[@]}" "$REACT_DIR/$react" "react@$react" "react-dom@$react"
	done
}

debian_programs
conda_programs
npm_programs
