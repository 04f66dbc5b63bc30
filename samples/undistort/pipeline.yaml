# Each camera has its own table. Make these two with: kernhost python make_tables.py
version: 1
sources:
  - {uri: "scene:seed=1", name: gate, params: {undistort: {table: gate.npy}}}
  - {uri: "scene:seed=2", name: yard, params: {undistort: {table: yard.npy}}}
stages:
  - script: undistort.py
outputs: [undistorted.mp4]
