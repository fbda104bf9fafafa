#!/usr/bin/env bash
# Makes .venv/frameworks, an environment without tensorboard, tensorboardX or protobuf.
# Its folder extras/ holds sets of packages that a test may put on PYTHONPATH.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=.venv/frameworks
python3 -m venv "$home"

install() {
  "$home/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "$@"
}

extra() { # NAME PACKAGE...: a folder with exactly these packages
  local folder=$home/extras/$1
  shift
  [ -f "$folder/installed.txt" ] && [ "$(<"$folder/installed.txt")" = "$*" ] && return
  rm -rf "$folder"
  install --no-deps --target "$folder" "$@"
  echo "$*" >"$folder/installed.txt"
}

install torch==2.13.0 jax==0.10.2 transformers==5.27.1 lightning==2.6.6 \
  stable-baselines3==2.9.2 accelerate==1.16.0 pytorch-ignite==0.5.5 keras==3.16.0 \
  monai==1.6.2 skorch==1.4.0 pillow==13.0.0 \
  deepdiff==9.3.0 matplotlib==3.11.2 numba==0.68.1 overrides==7.7.0 pandas==3.1.2 \
  pettingzoo==1.28.0 sensai-utils==1.6.0 \
  msgpack==1.2.4 wrapt==2.5.2 requests==2.34.2

# These would bring tensorboard, or much that is not used. What they do use is above.
install --no-deps skrl==2.1.1 tianshou==2.1.0 flax==0.12.8 clu==0.0.12 peft==0.22.0

extra peers tensorboard==2.22.0 tensorboardX==2.6.5
extra protobuf protobuf==7.37.1
extra composer mosaicml==0.32.1 torchvision==0.28.0 torch-optimizer==0.3.0 \
  pytorch-ranger==0.1.1 coolname==5.0.0 py-cpuinfo==9.0.0 importlib-metadata==8.7.0 \
  zipp==4.1.2
extra wandb wandb==0.32.0 cwevals==0.0.1b3 distro==1.9.0 httpcore==1.0.9 httpx==0.29.0 \
  opentelemetry-api==1.46.2 opentelemetry-exporter-otlp-proto-common==1.46.2 \
  opentelemetry-proto==1.46.2 opentelemetry-sdk==1.46.2 \
  opentelemetry-semantic-conventions==0.67b2 platformdirs==4.16.0 sniffio==1.3.1 \
  xxhash==4.1.0
