#!/usr/bin/env bash
# Copies programs into an image's /usr/bin, with the shared libraries that they load: add.sh ROOT PROGRAM...
set -euo pipefail

root=$1
shift
for program; do
    install -D -m 755 "$program" "$root/usr/bin/${program##*/}"
    # ldd fails on a static program, which needs nothing.
    needed=$(env -u LD_LIBRARY_PATH -u LD_PRELOAD LC_ALL=C ldd "$program" 2>/dev/null) || continue
    if grep 'not found' <<<"$needed" >&2; then
        echo "$program needs a library that this machine lacks" >&2
        exit 1
    fi
    while read -r library; do
        install -D -m 755 "$library" "$root$library"
        # Before glibc 2.34, resolving a name loads these at run time.
        if [[ $library == */libc.so.6 ]]; then
            for module in "${library%/*}"/{libnss_dns,libnss_files,libresolv}.so.2; do
                [[ ! -e $module ]] || install -m 755 "$module" "$root$module"
            done
        fi
    done < <(grep -o '/[^ ]*' <<<"$needed")
done
