#!/bin/sh
# The whole story: a recipe, a choice by trials, metered training, and its report. Arguments are further overrides.
# Needs wattrun, and a python with the wattrun package and scikit-learn. `make demo` provides them.
set -eu
cd "$(dirname "$0")"

printf '\n== The recipe, with an override\n\n'
wattrun compose --config-dir conf --config-name digits model=wide "$@"

# scikit-learn has no GPU code, so the choice is of threads. With no --candidate it is between the CPU and the GPU.
printf '\n== Trials choose how to run it; then it trains, metered\n\n'
wattrun --config-dir conf --config-name digits model=wide "$@" \
    --device auto --candidate 'one-thread threads=1' --candidate 'two-threads threads=2' \
    --benchmark-override epochs=1 --max-repeats 3 \
    --carbon-intensity 380 --price 0.25 --record-interval 0.25 -- python train.py

printf '\n== The report: open it in a browser\n\n'
wattrun report digits
