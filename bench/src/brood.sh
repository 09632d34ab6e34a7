#!/bin/sh
# brood.sh FOLDER SERVER...: runs a server, and beside it about 20 short children a second.
# The server's id goes to FOLDER/pid, and a byte for each lap to FOLDER/laps.
set -eu
folder=$1
shift
"$@" &
server=$!
echo "$server" >"$folder/pid"
trap 'kill "$server"; wait "$server"; exit' TERM

# A lap has three children: one that only forks, and two that exec.
while :; do
    echo lap | wc -c >/dev/null
    sleep 0.12
    echo >>"$folder/laps"
done
