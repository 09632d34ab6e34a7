#!/bin/sh
# Pipelines, subshells, redirections and background jobs keep their output in order.
# status: 3
set -eu
seq 1 20000 | sort -rn | head -n 3
test "$(yes | head -n 1000 | wc -l)" = 1000
(echo subshell >&2)
echo hidden >file
cat file &
wait
{ echo swapped >&2; } 2>&1
exit 3
