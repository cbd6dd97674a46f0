#!/usr/bin/env bash
# Renders one image as a Slurm job array, and merges its shards when all are done.
#
#     slurm.sh [--SBATCH-OPTION=VALUE]... SHARDS OUTPUT [ARGUMENT OF raywarp render]...
#     slurm.sh --gpus=1 --time=2:00:00 16 kitchen.exr kitchen/scene.xml --spp 65536
#
# Shards and their checkpoints go in OUTPUT.shards, which every node must see. A shard that fails, is preempted or nears
# its time limit is queued again, and resumes. So does the whole render, if the command is repeated.
#
# RAYWARP is the command (raywarp), and RAYWARP_TRIES the most runs of one shard (5).
#
# The script submits itself, and hands on its arguments as arguments: no shell ever reads them as code.
set -euo pipefail
raywarp=${RAYWARP:-raywarp}

submit() {
    local options=() merge_options=()
    while [[ ${1-} == --* ]]; do
        options+=("$1")
        [[ $1 == --gpu* || $1 == --gres* || $1 == --*-per-gpu* ]] || merge_options+=("$1")
        shift
    done
    if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*$ ]]; then
        echo "usage: $0 [--SBATCH-OPTION=VALUE]... SHARDS OUTPUT [ARGUMENT OF raywarp render]..." >&2
        exit 2
    fi
    local shards=$1 output=$2 array
    shift 2
    mkdir -p -- "$output.shards"
    array=$(sbatch --parsable --job-name=raywarp --requeue --open-mode=append --signal=B:USR1@60 \
        ${options[@]+"${options[@]}"} --array="1-$shards" "$0" shard "$shards" "$output" "$@")
    echo "The shards are job ${array%%;*}, and the merge is:" >&2
    sbatch --parsable --job-name=raywarp-merge ${merge_options[@]+"${merge_options[@]}"} \
        --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes "$0" merge "$output"
}

shard() {
    local name=$2.shards/$SLURM_ARRAY_TASK_ID-of-$1 part=$SLURM_ARRAY_TASK_ID/$1 status=0 is_cancelled=''
    shift 2
    "$raywarp" render --shard="$part" --output="$name.exr" --checkpoint="$name.checkpoint" "$@" &
    local render=$!
    # Slurm's own SIGTERM reaches raywarp too, which then needs a moment to save its checkpoint.
    trap 'is_cancelled=yes' TERM
    trap 'kill -TERM "$render"' USR1
    # A signal ends the wait early.
    until wait "$render" && status=0; do
        status=$?
        kill -0 "$render" 2>/dev/null || break
    done
    # Status 2 is bad usage, which no other node would mend.
    if ((status != 0 && status != 2 && ${SLURM_RESTART_COUNT:-0} + 1 < ${RAYWARP_TRIES:-5})) && [[ ! $is_cancelled ]]; then
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    fi
    exit "$status"
}

case ${1-} in
    shard) shift && shard "$@" ;;
    merge) exec "$raywarp" merge --output="$2" -- "$2.shards" ;;
    *) submit "$@" ;;
esac
