# shellcheck shell=sh
# Leads the process group of one of the user's processes, and kills all of it when standard input
# closes. The kernel closes that even if dlq-drill is killed, so nothing can outlive the drill.
# $1 is a mark in the environment of the process and of everything that it starts.
trap '' HUP INT TERM
read -r _
# Those that have left the group can be found only by the mark, and only on Linux.
grep -lsF "$1" /proc/[0-9]*/environ | while IFS=/ read -r _ _ pid _; do kill -KILL "$pid"; done
kill -KILL 0
