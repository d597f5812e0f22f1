#!/bin/sh
# The scheduler's job for each morning: sh daily.sh DATE [OPTIONS OF ASK]. It is safe to repeat.
set -eu
day=$1
shift
tuners tell feed.db "results-$day.csv"
tuners ask feed.db --label "$day" --format json "$@" > config.new
mv config.new "config-$day.json"
tuners status feed.db
