#!/usr/bin/env bash
# Usage: tools/dist_train.sh CONFIG PROCESSES [options of train.py]
exec "$(dirname "$0")/launch.sh" "$2" train.py "$1" "${@:3}"
