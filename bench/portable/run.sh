#!/bin/sh
# Tandem's benchmark for a Linux x86-64 machine with an NVIDIA driver. "run --help" says more.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
# Python is sure to be there, and xz is not.
for archive in "$here"/*.tar.xz; do "${PYTHON:-python3}" -W ignore -m tarfile -e "$archive" "$work"; done
export PATH TANDEM_CACHE="$work/cache" LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work/lib"
"$work/bin/node" "$work/dist/bench/portable/main.js" "$@"
