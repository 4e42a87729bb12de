#!/usr/bin/env bash
# A Fortran compiler.
. "$(dirname "$0")/common.sh"

debian gfortran
