#!/usr/bin/env bash
# Build the wheel, install it alone in a new environment, and run the demo away from the checkout.
set -euo pipefail
tools=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$tools/uv" build --quiet --wheel --python "$tools/python" --out-dir "$scratch/dist" "$checkout"
"$tools/uv" venv --quiet --python "$tools/python" "$scratch/environment"
"$tools/uv" pip install --quiet --python "$scratch/environment" --compile-bytecode \
  --constraint "$checkout/deploy/constraints.txt" "$scratch"/dist/*.whl

# A user's own folders of the same names must not shadow the program's packages.
mkdir -p "$scratch"/folder/{db,flows}
echo 'raise SystemExit("shadowed")' | tee "$scratch"/folder/{db,flows}/__init__.py >/dev/null
cd "$scratch/folder"
"$scratch/environment/bin/pricegrove" demo --exit
