"""Allocations, copies, fills and pools."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pycuda import driver, gpuarray, tools

pytestmark = pytest.mark.usefixtures("device")

RAMP = np.arange(16, dtype=np.int32)


def test_copies_by_allocation_and_by_address():
    first, second = driver.to_device(RAMP), driver.mem_alloc(RAMP.nbytes)
    driver.memcpy_dtod(second, first, RAMP.nbytes)
    driver.memcpy_htod(dest=int(second) + 56, src=np.int32([-1, -2]))
    assert_array_equal(driver.from_device_like(second, RAMP), [*RAMP[:14], -1, -2])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda m: driver.memcpy_htod(m, np.zeros(16)), "destination has 64 bytes, but 128"),
        (lambda m: driver.memcpy_dtoh(np.zeros(16), m), "source has 64 bytes, but 128"),
        (lambda m: driver.memcpy_htod(int(m) + 8, RAMP), "destination has 56 bytes, but 64"),
        (lambda m: driver.memcpy_dtod(m, driver.mem_alloc(99), 65), "destination has 64 bytes"),
        (lambda m: driver.memset_d32(m, 0, 17), "destination has 64 bytes, but 68"),
        (lambda m: driver.memset_d2d8(m, 32, 0, 8, 3), "destination has 64 bytes, but 72"),
        (lambda m: driver.memset_d32(int(m) + 2, 0, 1), "not aligned"),
        (lambda m: driver.memcpy_htod(256, RAMP), "is not device memory"),
        (lambda m: driver.memcpy_dtod(m, m, -1), "a size cannot be -1"),
    ],
)
def test_copies_are_bounds_checked(misuse, message):
    memory = driver.to_device(RAMP)
    with pytest.raises(driver.LogicError, match=message):
        misuse(memory)
    assert_array_equal(driver.from_device_like(memory, RAMP), RAMP)


def test_host_buffers_must_suit():
    memory = driver.to_device(RAMP)
    with pytest.raises(ValueError, match="contiguous"):
        driver.memcpy_htod(memory, RAMP[::2])
    with pytest.raises(BufferError, match="writable"):
        driver.memcpy_dtoh(b"1234", memory)
    with pytest.raises(TypeError, match="ndarray is not device memory"):
        driver.memcpy_htod(RAMP, RAMP)


def test_fills_count_elements():
    memory = driver.to_device(np.zeros((3, 4), np.uint16))
    driver.memset_d32(memory, 0x00020001, 1)
    driver.memset_d2d16(int(memory) + 12, 8, 7, 2, 2)
    expected = [[1, 2, 0, 0], [0, 0, 7, 7], [0, 0, 7, 7]]
    assert_array_equal(driver.from_device(memory, (3, 4), np.uint16), expected)


def test_a_rectangle_is_copied_into_pitched_memory():
    memory, pitch = driver.mem_alloc_pitch(8, 3, 4)
    copy = driver.Memcpy2D()
    copy.set_src_host(RAMP)
    copy.set_dst_device(memory)
    copy.src_pitch, copy.dst_pitch, copy.src_x_in_bytes, copy.src_y = 16, pitch, 4, 1
    copy.width_in_bytes, copy.height = 8, 3
    copy(aligned=True)
    rows = driver.from_device(memory, (3, pitch // 4), np.int32)
    assert_array_equal(rows[:, :2], RAMP.reshape(4, 4)[1:, 1:3])


def test_freed_memory_cannot_be_used():
    memory = driver.mem_alloc(64)
    memory.free()
    for use in (memory.free, lambda: int(memory), lambda: driver.memcpy_htod(memory, RAMP)):
        with pytest.raises(driver.LogicError, match="already been freed"):
            use()
    array = gpuarray.to_gpu(RAMP)
    array.gpudata.free()
    with pytest.raises(driver.LogicError, match="has been freed"):
        array.get()


def test_too_much_memory_is_a_memory_error():
    with pytest.raises(driver.MemoryError, match="cuMemAlloc failed: .*out of memory"):
        driver.mem_alloc(1 << 60)
    free, total = driver.mem_get_info()
    assert 0 < free <= total


def test_registered_memory():
    pinned = driver.register_host_memory(driver.aligned_zeros(1024, np.int32))
    stream, memory = driver.Stream(), driver.to_device(RAMP)
    driver.memcpy_dtoh_async(pinned[:16], memory, stream)
    stream.synchronize()
    assert_array_equal(driver.from_device_like(pinned.base.get_device_pointer(), RAMP), RAMP)
    pinned.base.unregister()
    assert_array_equal(pinned[:16], RAMP)


def test_events_time_a_stream():
    stream, start, end = driver.Stream(), driver.Event(), driver.Event()
    with pytest.raises(driver.LogicError, match="record both events first"):
        start.time_till(end)
    assert start.record(stream) is start
    driver.memset_d8_async(driver.mem_alloc(1 << 20), 0, 1 << 20, stream)
    driver.Stream().wait_for_event(end.record(stream))
    assert end.synchronize().query()
    assert stream.is_done()
    assert start.time_till(end) == end.time_since(start) > 0


def test_pools_reuse_their_blocks():
    pool = tools.DeviceMemoryPool()
    address = gpuarray.to_gpu(RAMP, pool.allocate).ptr
    assert (pool.active_blocks, pool.held_blocks) == (0, 1)
    again = gpuarray.to_gpu(RAMP, pool.allocate)
    assert again.ptr == address
    pinned = tools.PageLockedMemoryPool().allocate(16, np.int32)
    assert_array_equal(again.get(pinned), RAMP)
