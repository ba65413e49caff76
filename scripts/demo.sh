#!/usr/bin/env bash
# Runs voucherd and the example shop together, until Ctrl-C or until either ends.
set -euo pipefail
cd "$(dirname "$0")/.."

usage() {
	cat <<-END
		Usage: make demo ARGS='FLAG VALUE ...'

		  --shop-port PORT   where the shop listens (default 8090)
		  --api-port PORT    where voucherd listens (default 8091)
		  --data DIR         where voucherd keeps its data (default .demo)
		  --opens-in SPAN, --draw-in SPAN, --pay-within SPAN
		                     the times of the demo vouchers, such as 2m
	END
}

fail() {
	echo "demo: $1" >&2
	exit 1
}

shop_port=8090
api_port=8091
data=.demo
shop_flags=()
while (($# > 0)); do
	case $1 in
	-h | --help) usage && exit ;;
	--*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
	--shop-port) shop_port=${2-} ;;
	--api-port) api_port=${2-} ;;
	--data) data=${2-} ;;
	--opens-in | --draw-in | --pay-within) shop_flags+=("$1" "${2-}") ;;
	*) fail "$1 is not a flag; --help lists them" ;;
	esac
	[[ -n ${2-} ]] || fail "$1 needs a value"
	shift 2
done

is_listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
is_running() { kill -0 "$1" 2>/dev/null; }

require_free_port() {
	local flag=$1 port=$2
	if [[ ! $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > 65535)); then
		fail "$flag must be a number from 1 to 65535, not $port"
	fi
	if is_listening "$port"; then
		fail "port $port is taken. Stop what listens there, or choose another: make demo ARGS='$flag PORT'"
	fi
}
require_free_port --shop-port "$shop_port"
require_free_port --api-port "$api_port"
[[ $shop_port != "$api_port" ]] || fail "--shop-port and --api-port are both $shop_port"

[[ -x bin/voucherd ]] || make build
go build -o bin/shop ./examples/shop

# Each program gets a process group of its own, and so one signal, from stop. If Ctrl-C reached
# voucherd too, that would be a second signal, which ends it before it has stopped its servers.
started=()
start() {
	set -m
	"$@" </dev/null &
	started+=($!)
	set +m
}

stop() {
	trap '' INT TERM HUP
	kill ${started[@]+"${started[@]}"} 2>/dev/null || true
	wait 2>/dev/null
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

# Variables that are meant for another voucherd must not lead the demo to its stores.
for variable in ${!VOUCHERD_*}; do
	[[ $variable == VOUCHERD_POSTGRES_MIRROR ]] || unset "$variable"
done
VOUCHERD_WEBHOOK_SECRET=whsec_$(head -c 32 /dev/urandom | base64)
export VOUCHERD_WEBHOOK_SECRET

# The log has the keys that voucherd prints.
log=$data/voucherd.log
mkdir -p "$data"
(umask 077 && : >>"$log")

require_voucherd() {
	is_running "$voucherd" || fail "voucherd has stopped. $log ends:"$'\n'"$(tail -n 5 "$log")"
}

echo "Starting voucherd. Its output goes to $log, and Ctrl-C stops the demo."
start bin/voucherd dev --data "$data" --listen "127.0.0.1:$api_port" \
	--webhook-url "http://127.0.0.1:$shop_port/callbacks/voucherd" >>"$log" 2>&1
voucherd=$!
until is_listening "$api_port"; do
	require_voucherd
	sleep 0.2
done

key() { sed -n "s/.*\"$1\": \"\(.*\)\".*/\1/p" "$data/keys.json"; }
VOUCHERD_SERVICE_KEY=$(key service_key)
VOUCHERD_JWT_SECRET=$(key jwt_secret)
VOUCHERD_STAFF_SECRET=$(key staff_secret)
export VOUCHERD_SERVICE_KEY VOUCHERD_JWT_SECRET VOUCHERD_STAFF_SECRET

printf '\nThe console, for the operator:\n\n  %s\n' "http://127.0.0.1:$api_port/console/#key=$(key admin_key)"
start bin/shop --listen "127.0.0.1:$shop_port" --voucherd "http://127.0.0.1:$api_port" ${shop_flags[@]+"${shop_flags[@]}"}
shop=$!
while is_running "$shop"; do
	require_voucherd
	sleep 0.5
done
fail "the shop has stopped"
