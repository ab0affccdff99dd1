#!/usr/bin/env bash
# Runs fastgnb.sklearn in tools that are too heavy for CI: scripts/integrations.sh [check ...]
# It installs them and the work tree into a throwaway environment. scripts/integrations.py
# has the checks.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/env"
# Yellowbrick imports distutils, which setuptools supplies from Python 3.12.
"$work/env/bin/pip" install --quiet ".[onnx,river]" \
  bentoml mlflow nanoarrow onnxruntime pandas setuptools skops yellowbrick
"$work/env/bin/python" scripts/integrations.py "$@"
