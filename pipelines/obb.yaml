# Oriented boxes, with a YOLO OBB model: give yours with --model.
version: 1
stages:
  - script: letterbox
  - model:
  - script: obb
    name: detect
    params: {conf: 0.25, iou: 0.45}
