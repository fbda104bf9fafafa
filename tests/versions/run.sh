#!/usr/bin/env bash
# Runs the tests that use torch on older versions of it:  run.sh [VERSION...]
# Each is installed from conda-forge first, if need be, under $OLD_TORCH (5 GB in all).
set -euf -o pipefail
cd "$(dirname "$0")/../.."

root=${OLD_TORCH:-$HOME/.cache/old-torch}
declare -A packages=(
  [1.8]="pytorch=1.8.0=cpu_py38* numpy<2"
  [1.10]="pytorch=1.10.2=cpu_py38* numpy<2 mkl=2022.2.1"
  [1.13]="pytorch=1.13.1=cpu_py38* numpy<2"
  [2.1]="pytorch=2.1.2=cpu_generic_py38* numpy<2"
  [2.8]="pytorch=2.8.*=cpu_generic_py311* numpy pip"
)
tools="crc32c hypothesis pandas pillow pytest safetensors tensorboard"
tests="
  tests/devices tests/graphs/test_graphs.py tests/graphs/test_recorder.py
  tests/graphs/test_rehearsal.py tests/encoding/test_arrays.py tests/saving/test_state.py
  tests/saving/test_round_trip.py tests/saving/test_ties.py tests/versions
"

(($#)) || set -- 1.8 1.10 2.1 2.8
for version in "$@"; do
  home=$root/$version
  wanted=$tools
  [ "$version" != 2.8 ] || wanted+=" torch_xla==2.8.1"
  [ -x "$home/bin/python" ] || micromamba create -q -y -p "$home" -c conda-forge ${packages[$version]}
  if ! grep -qsxF "$wanted" "$home/installed.txt"; then
    "$home/bin/python" -m pip install --quiet --disable-pip-version-check $wanted
    echo "$wanted" >"$home/installed.txt"
  fi

  # torch_xla does not find conda's libpython by itself.
  echo "torch $version"
  LD_LIBRARY_PATH=$home/lib PJRT_DEVICE=CPU PYTHONPATH=tests/versions \
    "$home/bin/python" -m pytest -q -p old_torch -p no:cacheprovider --slow --no-skips $tests
done
