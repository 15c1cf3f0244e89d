# shellcheck shell=sh
# Leads the process group of one of the user's processes, and kills all of it when standard input
# closes. The kernel closes that even if dlq-drill is killed, so nothing can outlive the drill.
# $1 is a mark in the environment and the limits of the process and of everything that it starts.
trap '' HUP INT TERM
read -r _
# Those that have left the group can be found only by the mark, and only on Linux. One may start
# another before it is killed, so look until nothing new is found.
before=
while found=$(grep -lsF "$1" /proc/[0-9]*/limits /proc/[0-9]*/environ); [ "$found" != "$before" ]; do
  before=$found
  echo "$found" | while IFS=/ read -r _ _ pid _; do kill -KILL "$pid"; done
done
kill -KILL 0
