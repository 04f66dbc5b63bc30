# Your own pre-processing and decoding, round the shipped NMS.
version: 1
sources: ["scene:"]
stages:
  - script: stretch.py
  - model: ../../models/shapes.onnx
  - script: decode.py
  - script: nms
    params: {conf: 0.25, iou: 0.45}
outputs: [detections.jsonl, annotated.mp4]
