#!/usr/bin/env bash
# Usage: run.sh [PART...]. Runs the named parts, or the most valuable ones for nine minutes, and
# writes report.txt to the bundle or $OUT.
set -uo pipefail
cd "$(dirname "$0")"
for directory in bin mail-lib; do [ -d $directory ] || python3 -m tarfile -e $directory.tar.xz; done
export LD_LIBRARY_PATH=$PWD/lib:$PWD/mail-lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PATH=$PATH:/usr/local/cuda/bin
report=${OUT:-$PWD}/report.txt
parts=(tests corpus commands trace kernels match fasttext networks step memcheck) deadline=540
[ $# = 0 ] || parts=("$@") deadline=1000000

has_gpu() { bin/nnsim devices --json | grep -q '"usable": true' || { echo "There is no usable GPU."; false; }; }

run_part() {
  case $1 in
    tests) has_gpu && bin/tests --test-suite=gpu ;;
    memcheck | racecheck) has_gpu && compute-sanitizer --tool "$1" --error-exitcode 1 bin/tests --test-suite=gpu ;;
    mail) has_gpu && ./mail.sh ;;
    speedup | corpus) python3 bench/gpu.py bin/nnsim corpora "$1" ;;
    step | phases | commands | trace) has_gpu && python3 bench/gpu.py bin/nnsim corpora "$1" ;;
    fasttext) has_gpu && python3 bench/fasttext_models_gpu.py bin/fasttext-pass corpora ;;
    match) has_gpu && python3 bench/match_gpu.py bin/match-scan corpora ;;
    kernels) has_gpu && python3 bench/kernels.py bin/kernel-times gpu ;;
    suite) bin/nnsim speedup --report "${report%/*}/speedup.html" ;;
    networks) has_gpu && python3 bench/networks.py bin/nnsim gpu ;;
    labels-corpus) python3 bench/extreme_gpu.py bin/nnsim corpora/labels corpus ;;
    labels-epoch | labels-curves) has_gpu && python3 bench/extreme_gpu.py bin/nnsim corpora/labels "${1#labels-}" ;;
    *) echo "Unknown part: $1"; false ;;
  esac
}
export report
export -f has_gpu run_part

{
  status=0
  bin/nnsim devices
  for part in "${parts[@]}"; do
    echo "== $part"
    start=$SECONDS remaining=$((deadline - SECONDS))
    if [ $remaining -lt 10 ]; then
      echo "== $part: skipped, because no time is left"
    elif timeout $((remaining < 240 ? remaining : 240)) bash -c 'run_part "$1"' part "$part"; then
      echo "== $part: done in $((SECONDS - start)) s"
    else
      echo "== $part: FAILED after $((SECONDS - start)) s"
      status=1
    fi
  done
  exit $status
} 2>&1 | tee "$report"
