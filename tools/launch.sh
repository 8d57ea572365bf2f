#!/usr/bin/env bash
# Usage: tools/launch.sh PROCESSES SCRIPT [arguments]
# For several machines, set NNODES, NODE_RANK and MASTER_ADDR on each.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nproc-per-node "$1" --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    "$(dirname "$0")/$2" "${@:3}" --launcher pytorch
