#!/usr/bin/env bash
# Usage: tools/dist_test.sh CONFIG CHECKPOINT PROCESSES [options of test.py]
exec "$(dirname "$0")/launch.sh" "$3" test.py "$1" "$2" "${@:4}"
