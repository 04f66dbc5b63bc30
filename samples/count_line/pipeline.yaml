# Counts the people who cross a line, each way. Give a detector and a video:
#   kernhost run pipeline.yaml --model yolox_nano.onnx --source people.mp4
version: 1
stages:
  - script: letterbox
  - model:
  - script: detect
    params: {conf: 0.1, classes: [person]}
  - script: track
  - script: count_line.py
    params: {start: [0.5, 0], end: [0.5, 1]}
outputs: [counts.jsonl]
