"""Lists the devices and their attributes. `kernhost devices` prints a fuller report."""

import pycuda.driver as cuda

cuda.init()
for ordinal in range(cuda.Device.count()):
    device = cuda.Device(ordinal)
    major, minor = device.compute_capability()
    print(f"Device {ordinal}: {device.name()}")
    print(f"  Compute capability: {major}.{minor}")
    print(f"  Memory: {device.total_memory() >> 20} MiB")
    for attribute, value in device.get_attributes().items():
        print(f"  {attribute}: {value}")
