#!/bin/sh
# A cross compiler under its plain name. The folders of this machine's headers and libraries are hidden from it.

is_system_folder() {
    case $1 in
    /usr/include | /usr/include/* | /usr/local/include | /usr/local/include/*) return 0 ;;
    /lib | /lib64 | /usr/lib | /usr/lib64 | /usr/local/lib | /usr/local/lib64) return 0 ;;
    /lib/*-linux-gnu* | /usr/lib/*-linux-gnu*) return 0 ;;
    esac
    return 1
}

previous=
for argument do
    shift
    for option in -I -L -isystem -idirafter -iquote; do
        if [ "$previous" = "$option" ]; then
            is_system_folder "${argument%/}" && argument=/nonexistent
            break
        fi
        case $argument in
        "$option"/*)
            folder=${argument#"$option"}
            is_system_folder "${folder%/}" && argument=$option/nonexistent
            ;;
        esac
    done
    case $argument in
    /*.a | /*.so | /*.so.*)
        if is_system_folder "${argument%/*}"; then
            echo "error: $argument is a library of this machine, and not of the target" >&2
            exit 1
        fi
        ;;
    esac
    set -- "$@" "$argument"
    previous=$argument
done
exec @COMPILER@ "$@"
