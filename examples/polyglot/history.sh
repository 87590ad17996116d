#!/bin/sh
# The role "history": a line for each recent commit, and under it one for each file that it changed.
exec git -c core.quotePath=false log --max-count=500 --no-merges --no-renames --numstat --format='commit %h'
