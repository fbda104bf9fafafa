#!/usr/bin/env bash
# Makes .venv/frameworks, an environment without tensorboard, tensorboardX or protobuf.
set -euo pipefail
cd "$(dirname "$0")/../.."

python3 -m venv .venv/frameworks
.venv/frameworks/bin/python -m pip install --quiet torch==2.13.0 transformers==5.27.1 \
  lightning==2.6.6 stable-baselines3==2.9.2 accelerate==1.16.0 pytorch-ignite==0.5.5
