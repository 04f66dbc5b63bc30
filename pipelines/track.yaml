# Detections with ids that last, from any model that `detect` takes: give yours with --model.
# The default knows only the shapes in the source `scene:`.
version: 1
stages:
  - script: letterbox
  - model: ../models/shapes.onnx
  - script: detect
    params: {conf: 0.1, iou: 0.45}   # Low, since faint detections keep a track alive.
  - script: track
