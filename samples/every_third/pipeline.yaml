# The detector on every third frame. The other frames' records list it under "skipped".
version: 1
sources: ["scene:"]
stages:
  - every: 3
    stages:
      - script: letterbox
      - model: ../../models/shapes.onnx
      - script: detect
outputs: [detections.jsonl]
