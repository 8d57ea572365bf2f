#!/usr/bin/env bash
# Usage, inside an allocation with one task for each process: tools/slurm.sh train.py|test.py [arguments]
set -euo pipefail
MASTER_ADDR=${MASTER_ADDR:-$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)}
export MASTER_ADDR MASTER_PORT=${PORT:-29500}
exec srun --kill-on-bad-exit=1 "${PYTHON:-python}" "$(dirname "$0")/$1" "${@:2}" --launcher slurm
