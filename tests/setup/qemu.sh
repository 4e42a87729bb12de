#!/usr/bin/env bash
# Compilers for aarch64, and a Python that runs under qemu.
. "$(dirname "$0")/common.sh"

debian g++-aarch64-linux-gnu qemu-user
conda aarch64/3.12 --platform linux-aarch64 python=3.12
conda rust-cross --no-deps 'rust=1.94.*' 'rust-std-x86_64-unknown-linux-gnu=1.94.*' 'rust-std-aarch64-unknown-linux-gnu=1.94.*'
