#!/bin/sh
# Runs GCC's cc1 or cc1plus, with the sysroot's header folders in place of those that hold this machine's C library.
previous=
for argument do
    shift
    case $previous in
    -I | -isystem | -idirafter | -iquote)
        # To GCC, `=` is the sysroot.
        if [ "$argument" -ef /usr/include ]; then
            argument='=/usr/include'
        elif [ "$argument" -ef '@MULTIARCH@' ]; then
            argument='=/usr/local/include'
        fi
        ;;
    esac
    set -- "$@" "$argument"
    previous=$argument
done
exec "${0%/*}@REAL@/${0##*/}" "$@"
