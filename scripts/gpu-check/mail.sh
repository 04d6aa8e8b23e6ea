#!/usr/bin/env bash
# Usage: mail.sh [DEVICE]. Runs train, verify and sort on raw mail on DEVICE, and compares sort with the CPU.
set -euo pipefail
device=${1:-gpu}
bin/tests --test-case="raw mail*$device]"
[ -f corpora/mail/spamassassin.tar.xz ] || { echo "The bundle has no mail corpus."; exit 0; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m tarfile -e corpora/mail/spamassassin.tar.xz "$work"
corpus=$work/spamassassin
mkdir -p "$work"/Maildir/{cur,new,tmp}
cp "$corpus"/test/*/* "$work/Maildir/new"

bin/nnsim train "$corpus/train" -o "$work/model.nnsim" --device "$device"
bin/nnsim verify "$work/model.nnsim" "$corpus/test" --device "$device" --json |
  python3 -c 'import json, sys; a = json.load(sys.stdin)["accuracy"]; print("accuracy", a); sys.exit(a < 0.98)'
run_sort() { bin/nnsim sort "$work/model.nnsim" "$work/Maildir" --threshold 0 "$@" | cut -f 1,2,4; }
run_sort --device cpu > "$work/on-cpu"
run_sort --device "$device" --apply | diff "$work/on-cpu" -
[ -z "$(ls "$work/Maildir/new")" ]
echo "Every message moved to the folder that the CPU predicts."
