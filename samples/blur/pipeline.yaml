# kernhost run pipeline.yaml --source people.mp4 --model yolov8n.onnx
version: 1
stages:
  - script: letterbox
  - model:                  # given by --model
  - script: detect
  - script: blur.py
    params: {label: person}
draw: false
outputs: [blurred.mp4]
