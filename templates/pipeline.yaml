# Run with: kernhost run pipeline.yaml
version: 1
sources:
  - "scene:frames=50"       # generated shapes; name your own video, picture or folder here
stages:
  - script: brighten.py
    params: {amount: 30}
  # To detect objects too:
  # - script: letterbox
  # - model: yolov8n.onnx
  # - script: detect
outputs:
  - out.jsonl
  - out.mp4
