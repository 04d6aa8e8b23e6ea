#!/usr/bin/env bash
# Recompiles source/gpu/, and relinks the programs in bin/ with it.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$PATH:/usr/local/cuda/bin
cuda=$(dirname "$(realpath "$(command -v nvcc)")")/..

for directory in bin objects; do [ -d $directory ] || python3 -m tarfile -e $directory.tar.xz; done
# All files are compiled as one translation unit, because several of them include the same kernels.
(cd source && printf '#include "%s"\n' gpu/*.cu > all.cu && nvcc $(cat flags) --threads 0 -c all.cu)
for program in nnsim tests fasttext-pass match-scan kernel-times; do
  g++ source/all.o objects/{core,$program}/* lib/* -L"$cuda/lib64" -lcudart_static -ldl -lrt -pthread -o "bin/$program"
done
