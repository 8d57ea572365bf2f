#!/bin/sh
# Prints the path of the first Python that is installed among the given versions, such as 3.14.
# Outside the checkout, pyenv's shims do not read .python-version, whose version may be missing.
cd /
for version in "$@"; do
    for command in "python$version" "env PYENV_VERSION=$version python$version" python3; do
        $command -c "import sys; assert sys.version.startswith('$version.'); print(sys.executable)" 2>/dev/null && exit
    done
done
echo "error: no Python $* was found" >&2
exit 1
