#!/usr/bin/env bash
# The judge of abi3 wheels, and the table of the stable ABI that it goes by.
. "$(dirname "$0")/common.sh"

venv abi3audit abi3audit==0.0.26 abi3info==2026.9.25
