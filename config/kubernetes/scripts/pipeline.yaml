version: 1
sources:
  - "scene:"                # generated shapes; name a camera here
stages:
  # A ConfigMap holds 1 MiB at most, so put the model in your image or on a volume.
  # - script: letterbox
  # - model: /models/yolov8n.onnx
  # - script: detect
  - script: tag.py
    params: {site: default}
# outputs:
#   - mqtt://broker/kernhost/${NODE_NAME}/{source}
