#!/bin/sh
# Usage: seaweed.sh WEED ADDRESS
# Runs SeaweedFS on ./weed, with S3 on port 8333 of ADDRESS and all else on loopback. It belongs in
# a user and a network namespace of its own.
set -eu

mkdir -p weed
cp "$(dirname "$0")/s3.json" weed
# A second volume would hold all writes up for the first 15 s.
export WEED_MASTER_VOLUME_GROWTH_COPY_1=1
# It puts sockets of fixed names in /tmp, so it gets one of its own.
# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare --mount sh -ec '
    exec 3<"$0"
    mount --bind weed /tmp
    cd /tmp
    exec /proc/self/fd/3 server -dir=/tmp -ip=127.0.0.1 -metricsPort=9324 -master.telemetry=false \
        -master.electionTimeout=500ms -master.volumeSizeLimitMB=4096 -volume.max=8 \
        -volume.preStopSeconds=0 -s3 -s3.ip.bind="$1" -s3.config=s3.json -s3.port.iceberg=0' "$@"
