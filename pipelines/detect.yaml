# Object detection with any YOLOX, v5, v8/11 or end-to-end model: give yours with --model.
# The default knows only the shapes in the source `scene:`.
version: 1
stages:
  - script: letterbox
  - model: ../models/shapes.onnx
  - script: detect
    params: {conf: 0.25, iou: 0.45}
