#!/bin/sh
# Runs an unmodified @hydra.main script on the config that wattrun composed.
#
#   examples/hydra_app/run.sh model=quadratic steps=100
#   wattrun resume fit steps=500
here=$(dirname "$0")

# Hydra is pointed at the composed file, works in the run's folder, and leaves its .hydra to wattrun.
exec wattrun --config-dir "$here/conf" --config-name fit "$@" -- \
    python "$here/fit.py" --config-path '{wattrun.config_dir}' --config-name config \
    "hydra.run.dir='{wattrun.run_dir}'" hydra.output_subdir=null
