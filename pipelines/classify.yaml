# The five likeliest classes of each picture, with any classifier: give yours with --model.
version: 1
stages:
  - script: center_crop
  - model:
  - script: classify
    params: {top_k: 5}
