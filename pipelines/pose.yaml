# Boxes and keypoints, with a YOLO pose model: give yours with --model.
version: 1
stages:
  - script: letterbox
  - model:
  - script: pose
    name: detect
    params: {conf: 0.25, iou: 0.45}
