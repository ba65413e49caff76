#!/usr/bin/env bash
# Installs those of the named programs that are missing, through the system's
# package manager. Usage: scripts/require.sh PROGRAM...
set -euo pipefail

# To add a program, add its row. A dash means that the manager's package, if any, will not do.
# Debian's zookeeper brings no service: that is in zookeeperd.
packages_table() {
	cat <<-'EOF'
		program       apt           dnf                brew
		cc            gcc,libc6-dev gcc                gcc
		chromium      chromium      chromium           chromium
		curl          curl          curl               curl
		jq            jq            jq                 jq
		nginx         nginx         nginx              nginx
		node          nodejs        nodejs             node
		npm           npm           nodejs-npm         node
		pgbouncer     pgbouncer     pgbouncer          pgbouncer
		postgres      postgresql    postgresql-server  postgresql@17
		promtool      prometheus    prometheus         prometheus
		redis-server  redis-server  redis              redis
		wrk           wrk           wrk                wrk
		zookeeper     zookeeper     -                  -
	EOF
}

fail() {
	echo "$*" >&2
	exit 1
}

# Postgres is looked for where internal/devstack looks for it.
is_installed() {
	local candidate
	if command -v "$1" >/dev/null; then
		return 0
	fi
	case $1 in
	postgres)
		for candidate in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin \
			{/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin \
			/Applications/Postgres.app/Contents/Versions/*/bin; do
			[[ -x $candidate/postgres ]] && return 0
		done
		return 1
		;;
	chromium) command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || [[ -d /Applications/Chromium.app ]] ;;
	redis-server) command -v valkey-server >/dev/null ;;
	zookeeper) [[ -n ${ZOOKEEPER_CLASSPATH:-} || -f /usr/share/java/zookeeper.jar ]] && command -v java >/dev/null ;;
	*) [[ -x /usr/sbin/$1 ]] ;;
	esac
}

find_manager() {
	local manager
	for manager in apt-get dnf brew; do
		if command -v "$manager" >/dev/null; then
			echo "${manager%-get}"
			return
		fi
	done
	return 1
}

packages_for() {
	packages_table | awk -v program="$1" -v manager="$2" '
		NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
		$1 == program { names = $(column[manager]); gsub(",", " ", names); print names; found = 1 }
		END { exit !found }'
}

as_root() {
	if [[ $(id -u) == 0 ]]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		fail "There is no sudo here. Run this as root, then try again: $*"
	fi
}

install_packages() {
	local manager=$1
	shift
	case $manager in
	apt)
		# One broken source fails the update, though the others may serve.
		as_root apt-get update -qq || echo "apt-get update failed; trying the lists at hand." >&2
		as_root env DEBIAN_FRONTEND=noninteractive \
			apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends "$@"
		;;
	dnf) as_root dnf install -y "$@" ;;
	brew) brew install "$@" ;;
	esac
}

missing=()
for program in "$@"; do
	is_installed "$program" || missing+=("$program")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

manager=$(find_manager) || fail "Missing: ${missing[*]}. Found none of apt-get, dnf and brew, so please install them by hand."
packages=()
for program in "${missing[@]}"; do
	row=$(packages_for "$program" "$manager") || fail "$0 has no row for $program."
	[[ $row != - ]] || fail "Please install $program by hand; docs/performance.md says how it is found."
	read -r -a names <<<"$row"
	packages+=("${names[@]}")
done

echo "Missing: ${missing[*]}. Installing with $manager: ${packages[*]}"
echo "A package may also start a system service. The tests do not use it; they start servers of their own."
install_packages "$manager" "${packages[@]}"

# Debian's package starts PgBouncer, now and at every boot. dnf and brew do not.
if [[ $manager == apt && " ${missing[*]} " == *" pgbouncer "* ]]; then
	as_root invoke-rc.d pgbouncer stop
	as_root update-rc.d pgbouncer disable
fi

for program in "${missing[@]}"; do
	is_installed "$program" || fail "$program is still missing after the installation."
done
