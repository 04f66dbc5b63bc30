# Boxes and masks, with a YOLO segmentation model: give yours with --model.
version: 1
stages:
  - script: letterbox
  - model:
  - script: segment
    name: detect
    params: {conf: 0.25, iou: 0.45}
