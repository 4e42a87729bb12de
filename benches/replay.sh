#!/bin/bash
# Stands in for the compiler that it is named after. Without $CORES it runs that, and keeps each command's time and
# output in $RECORDS. With it, it takes a line from that pipe, sleeps for the time, and copies the output.
real=/usr/bin/${0##*/} kind=link
for word; do
    case $previous in -o) output=$word ;; -MF) list=$word ;; esac
    case $word in
    -c) kind=compile ;;
    -E) kind=preprocess ;;
    *.c | *.cc | *.cpp | *.cxx) source=$word ;;
    */slot/include) python=${word#-I} ;;
    esac
    previous=$word
done
case "$source$output $PWD" in " "* | *cmTC_* | */CMakeFiles/*CompilerId* | */_CMakeLTOTest*) exec "$real" "$@" ;; esac

folder=${source%/*} file=${output##*/}
name=$RECORDS/${file%%.*}
[ $kind = link ] || name=$RECORDS/${folder##*/}-${source##*/}

if [ -z "$CORES" ]; then
    TIMEFORMAT=%R
    { time "$real" "$@" 2>/dev/null; } 2>"$name.$kind" || exit
    [ $kind = preprocess ] || cp "$output" "$name"
    if [ $kind = compile ] && grep -q Python.h "$list"; then touch "$name.binding"; fi
    exit
fi

read -r seconds <"$name.$kind"
read -r <"$CORES"
sleep "$seconds"
echo >"$CORES"
echo "$seconds" >>"$TIMES"

[ -e "$name.binding" ] || python=
if [ $kind = preprocess ]; then
    echo "# 1 \"$source\""
    [ -z "$python" ] || { echo "# 1 \"$python/patchlevel.h\" 1 3" && grep PY_ "$python/patchlevel.h"; }
else
    cp "$name" "$output"
    [ -z "$list" ] || echo "$output: $source ${python:+$python/patchlevel.h}" >"$list"
fi
