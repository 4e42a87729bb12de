#!/usr/bin/env bash
# Installs nothing: these tests need only more CPU time than a quick run has.
