# shellcheck shell=bash
# Source this file to install the programs that `make fresh` and `make e2e` need, and to put them on PATH.

debian_programs() {
	local sudo=() missing=() package
	for package in curl git make redis-server prometheus-alertmanager; do
		dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" apt-get update -qq
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

conda_programs() {
	local wanted=(actionlint=1.7.12 docker-compose=5.5.1 goreleaser=2.11.2 kubernetes-helm=4.2.0 prometheus=2.34.0 shellcheck)
	local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/syncsleuth/programs
	if [[ $(cat "$prefix/wanted" 2>/dev/null) != "${wanted[*]}" ]]; then
		rm -rf "$prefix"
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${wanted[@]}"
		echo "${wanted[*]}" >"$prefix/wanted"
	fi
	export PATH=$prefix/bin:$PATH
}

debian_programs
conda_programs
