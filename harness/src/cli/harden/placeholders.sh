#!/bin/sh
# The hardened sandbox mounts these paths of the project read-only, so each must exist before it starts.
# Run this in the project's folder, once for each checkout. It changes nothing that is there, and keeps what it makes
# out of `git status`.
set -eu

is_missing() {
    [ ! -e "$1" ] && [ ! -L "$1" ]
}

exclude() {
    case $1 in .git/*) return ;; esac
    if [ -f .git/HEAD ]; then
        mkdir -p .git/info
        printf '\n/%s\n' "$1" >>.git/info/exclude
    fi
}

folder() {
    if is_missing "$1"; then mkdir -p "$1"; fi
}

file() {
    if is_missing "$1"; then
        mkdir -p "$(dirname "$1")"
        printf '%s' "$2" >"$1"
        exclude "$1"
    fi
}
