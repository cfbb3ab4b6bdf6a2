#!/bin/sh
# The job that the crontab beside it runs. Put it on the crontab's PATH.
set -eu

# Send the token with each write: a store that has seen a larger one can then refuse a late run.
echo "$FENCEPOST_TOKEN $(uname -n) $(date -u +%FT%TZ)" >>"$HOME/hourly-report.log"
