# shellcheck shell=bash
# bash seeds $RANDOM from its pid and from an address. $SRANDOM comes from the pinned source.
RANDOM=${SRANDOM:-1}
