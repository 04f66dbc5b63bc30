# The detector runs only on frames in which something moves.
version: 1
sources: ["scene:"]
stages:
  - script: background.py
    params: {min_share: 0.002}
  - when: moving
    stages:
      - script: letterbox
      - model: ../../models/shapes.onnx
      - script: detect
outputs: [detections.jsonl]
