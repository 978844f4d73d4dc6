#!/bin/bash
# Trains across as many time limits and pre-emptions as it takes: sbatch train.sbatch
#
#SBATCH --job-name=ssd
#SBATCH --gpus=1
# The launcher's container takes every GPU of its node. To share a node, use docker run or Apptainer.
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Five minutes before the limit, to this script alone (B:), so that taorun can stop its container.
#SBATCH --signal=B:USR1@300

# The second folder is the one that holds the `tao` launcher.
PATH="$HOME/.local/bin:$HOME/venvs/tao/bin:$PATH"
set -a
. "$HOME/.config/taorun/secrets.env" || exit 2
set +a

# A requeued job keeps its id, and finds its record if the nodes share the home folder (or TAORUN_HOME).
name="slurm-$SLURM_JOB_ID"
# In the background, since bash runs no trap until a foreground command has ended.
if ((SLURM_RESTART_COUNT > 0)) && taorun show "$name" >/dev/null 2>&1; then
    taorun resume "$name" &
else
    taorun --name "$name" ssd train \
        -e /workspace/tao-experiments/ssd/specs/ssd_train.txt \
        -r /workspace/tao-experiments/ssd/results -k "$KEY" &
fi
supervisor=$!

stop() {
    signalled=yes
    kill -TERM "$supervisor" 2>/dev/null
}
trap 'out_of_time=yes; stop' USR1
trap stop TERM # scancel, or a pre-emption, which Slurm requeues by itself

# A signal cuts `wait` short, while taorun is still cleaning up.
signalled=yes out_of_time=
while [[ $signalled ]]; do
    signalled=
    wait "$supervisor"
    status=$?
done

# 143: it was still training. Any other status is final.
if [[ $out_of_time ]] && ((status == 143)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
