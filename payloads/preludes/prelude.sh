# shellcheck shell=sh disable=SC2050,SC2317,SC2329
# Stands before every sh payload. The words between at-signs are filled in for each execution.
export PATH="${PATH:-@PATH@}"
sandrill_frame() { [ '@FRAMES@' = 0 ] || printf '\n@@%s %s 0 0 0\n' '@NONCE@' "$1"; }
in_arena() {
    cd "${0%/*}/.." && [ -f '.sandrill/@NONCE@' ] || return 1
    trap 'sandrill_frame 7' EXIT
    sandrill_programs='@PROGRAMS@'
    for sandrill_program in $sandrill_programs; do
        command -v "$sandrill_program" >/dev/null 2>&1 || type "$sandrill_program" >&2 || exit 127
    done
}
attempt() { sandrill_frame 1; }
hold() { sandrill_frame 6; sleep '@HOLD@'; }
