#!/bin/sh
# One pod of the CronJob. Index K drills shard K of $SHARDS. Index 0, which every job has, waits for them and gates.
# Its arguments go to `sandrill drill`.
set -eu
folder=$RUNS/$JOB
mkdir -p "$folder/shards"

# Findings are for the gate to judge, so only a run that did not end is a failure here.
record() {
    run=$1 command=$2 status=0
    shift 2
    sandrill "$command" --out "$run" "$@" || status=$?
    [ "$status" -le 1 ] || [ "$status" -eq 3 ] || exit "$status"
    grep -q '^  "complete": true' "$run/run.json" || exit 3
}

if [ "$JOB_COMPLETION_INDEX" -gt 0 ]; then
    # A cgroup v2 hands controllers down only while it holds no process, so this shell moves to a child.
    if [ -e /sys/fs/cgroup/cgroup.controllers ] && [ -n "${KUBERNETES_SERVICE_HOST:-}" ]; then
        own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
        mkdir "$own/shell"
        echo $$ >"$own/shell/cgroup.procs"
        echo '+memory +pids' >"$own/cgroup.subtree_control"
        export SANDRILL_CGROUP="$own"
    fi
    record "$folder/shards/$JOB_COMPLETION_INDEX" drill --shard "$JOB_COMPLETION_INDEX/$SHARDS" "$@"
    touch "$folder/shards/$JOB_COMPLETION_INDEX/ended"
    exit
fi

# The job's deadline bounds the wait.
for number in $(seq "$SHARDS"); do
    until [ -e "$folder/shards/$number/ended" ]; do sleep 1; done
done
record "$folder/run" merge "$folder"/shards/*/
sandrill report "$folder/run" --format html --out "$folder/report.html"
sandrill history add "$folder/run" --db "$RUNS/history.db"
sandrill gate "$folder/run" --baseline sandrill-baseline.json
