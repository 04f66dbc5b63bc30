# A classifier on each detection. Use your own with --model classifier=FILE.
version: 1
sources: ["scene:"]
models:
  classifier: colours.onnx
stages:
  - script: letterbox
  - model: ../../models/shapes.onnx
  - script: detect
  - script: classify_crops.py
    params: {column: colour, max_crops: 8}
outputs: [detections.jsonl]
