# NumPy and torch on the same buffers. Give torch's folder with --site.
version: 1
sources: ["scene:"]
stages:
  - script: stretch_contrast.py
  - script: torch_gamma.py
outputs: [adjusted.mp4]
