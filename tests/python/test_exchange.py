"""Arrays and frames shared with NumPy, torch and CuPy, with no copy and no manual waiting."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import kernhost as kh
from references import CLIPS, noise

# Slow enough on a GPU that work which failed to wait for it would see the old values.
SLOW_ADD = r"""
__global__ void slow_add(unsigned char* values, int pitch, int width, int height, int spins) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    volatile unsigned char* at = values + y * pitch + x;
    unsigned char value = *at;
    float busy = value;
    for (int i = 0; i < spins; ++i) busy = busy * 0.5f + 1;
    *at = value + (busy > -1);
}
"""


@pytest.fixture
def slow_add():
    kernels = {}

    def slow_add(plane, **options):
        kind = kh.device().kind
        if kind not in kernels:  # Loading waits for the device, which would hide a missing wait.
            kernels[kind] = kh.SourceModule(SLOW_ADD).slow_add
        kernel = kernels[kind]
        view = kh.asarray(plane)
        (height, width), spins = view.shape, 2_000_000 if kind == "cuda" else 1
        kernel(plane, view.strides[0], width, height, spins, threads=(width, height), **options)

    return slow_add


def test_numpy_shares_memory_both_ways_on_cpu(cpu, slow_add):
    ours = kh.zeros((4, 6), "uint8")
    theirs = np.from_dlpack(ours[:, ::2])
    theirs[1, 1] = 9
    assert (theirs.ctypes.data, ours.numpy()[1, 2]) == (ours.ptr, 9)
    values = np.zeros((4, 6), np.uint8)
    slow_add(values[1:])
    assert values.sum(axis=1).tolist() == [0, 6, 6, 6]
    assert not hasattr(ours, "__cuda_array_interface__")


def test_each_side_keeps_the_others_memory_alive(cpu):
    exported = np.from_dlpack(kh.full(1000, 7))
    kh.full(1000, 8)
    assert (exported == 7).all()
    values = np.ones(3)
    alive, imported = weakref.ref(values), kh.asarray(values)
    del values
    assert alive() is not None
    del imported
    gc.collect()
    assert alive() is None


def test_a_read_only_array_is_not_written(cpu, slow_add):
    values = np.zeros((2, 2), np.uint8)
    values.flags.writeable = False
    with pytest.raises(TypeError, match="read-only"):
        slow_add(values)


def test_host_memory_is_refused_on_a_gpu(gpu, slow_add):
    with pytest.raises(TypeError, match="to_device"):
        slow_add(np.zeros((2, 2), np.uint8))


def test_the_cuda_interface_is_version_3(gpu):
    array = kh.zeros((4, 6), "float16")[:, :3]
    assert array.__cuda_array_interface__ == {
        "version": 3,
        "shape": (4, 3),
        "strides": (12, 2),
        "typestr": "<f2",
        "data": (array.ptr, False),
        "stream": 1,
    }


def check_turns_in_a_stage(share, address_of, slow_add):
    """Ours, theirs, ours, theirs, then a later stage, on one plane of a frame."""

    @kh.stage
    def take_turns(frame):
        plane = frame.planes[0]
        slow_add(plane)
        theirs = share(plane)
        assert address_of(theirs) == plane.ptr
        theirs *= 2
        slow_add(plane)
        theirs *= 3

    runner = kh.testing.Runner(take_turns)
    for seed in range(3):
        picture = noise(30, 50, 0, seed)
        np.testing.assert_array_equal(runner.run(picture).planes[0], ((picture + 1) * 2 + 1) * 3)


def test_torch_takes_turns_through_dlpack(device, torch, slow_add):
    check_turns_in_a_stage(torch.from_dlpack, torch.Tensor.data_ptr, slow_add)


def test_torch_takes_turns_through_the_cuda_interface(gpu, torch, slow_add):
    check_turns_in_a_stage(
        lambda plane: torch.as_tensor(plane, device="cuda"), torch.Tensor.data_ptr, slow_add
    )


@pytest.mark.parametrize("route", ["asarray", "from_dlpack"])
def test_cupy_takes_turns(cupy, route, slow_add):
    check_turns_in_a_stage(getattr(cupy, route), lambda array: array.data.ptr, slow_add)


def test_a_consumers_own_stream_is_ordered_even_if_it_is_gone(cupy, slow_add):
    theirs_slow_add = cupy.RawKernel('extern "C"' + SLOW_ADD, "slow_add")
    ours = kh.zeros((8, 8), "uint8")
    slow_add(ours)
    with cupy.cuda.Stream(non_blocking=True):
        sizes = map(np.int32, (8, 8, 8, 2_000_000))
        theirs_slow_add((1,), (8, 8), (cupy.from_dlpack(ours), *sizes))
    gc.collect()
    assert (ours.numpy() == 2).all()


@pytest.mark.parametrize("own_stream", [False, True])
def test_our_kernels_take_cupy_arrays(cupy, slow_add, own_stream):
    with cupy.cuda.Stream(non_blocking=True) if own_stream else cupy.cuda.Stream.null:
        theirs = cupy.full((8, 8), 5, "uint8")
        slow_add(theirs)
        assert kh.asarray(theirs).ptr == theirs.data.ptr
        assert (theirs * 2).get().tolist() == [[12] * 8] * 8


def test_our_kernels_take_torch_tensors(device, torch, slow_add):
    theirs = torch.full((8, 8), 5, dtype=torch.uint8, device=device)
    slow_add(theirs)
    assert kh.asarray(theirs).ptr == theirs.data_ptr()
    assert (theirs * 2).tolist() == [[12] * 8] * 8


def test_a_launch_on_torchs_stream(gpu, torch, slow_add):
    ours = kh.zeros((8, 8), "uint8")
    slow_add(ours)
    slow_add(ours, stream=torch.cuda.Stream())
    assert (ours.numpy() == 2).all()


def test_their_writes_reach_the_next_stage_on_decoded_video(gpu, torch, cupy, write, command):
    write("paint.py", """
        import cupy, torch, kernhost as kh

        @kh.stage
        def paint(frame):
            luma, chroma = frame.planes
            first, second = torch.from_dlpack(luma), cupy.asarray(chroma)
            assert (first.data_ptr(), second.data.ptr) == (luma.ptr, chroma.ptr)
            torch.cuda._sleep(20_000_000)
            first.fill_(frame.index + 10)
            second.fill(frame.index + 100)
    """)  # fmt: skip
    write("look.py", """
        import kernhost as kh

        @kh.stage(static=True)
        def look(frame):
            frame.report("luma", frame.planes[0][-1, -1])
            frame.report("chroma", frame.planes[1][-1, -1, 1])
    """)  # fmt: skip
    write("p.yaml", "stages: [{script: paint.py}, {script: look.py}]")
    clip = CLIPS / "vp9.webm"
    records = command("--device=cuda", "run", "p.yaml", "--source", clip, "--out", "-").records
    assert [each["meta"] for each in records] == [
        {"luma": index + 10, "chroma": index + 100} for index in range(7)
    ]


def tensor_in(capsule):
    """The address, then 16 bytes in, the dimensions, the type's code and its bits."""
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.restype, get_pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return (ctypes.c_uint8 * 24).from_address(get_pointer(capsule, b"dltensor"))


def test_dlpack_gives_an_empty_array_no_address(device):
    array = kh.zeros((3, 4))
    whole, empty = array.__dlpack__(), array[:, :0].__dlpack__()
    assert int.from_bytes(bytes(tensor_in(whole)[:8]), "little") == array.ptr
    assert not any(tensor_in(empty)[:8])


def test_old_dlpack_cannot_make_a_read_only_array_writable(cpu):
    array = kh.asarray(np.broadcast_to(np.float32(1), 4))
    assert not np.from_dlpack(array).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        array.__dlpack__()


@pytest.mark.parametrize("code_and_bits", [(5, 32), (2, 8), (0, 24), (0, 128), (6, 16)])
def test_a_dlpack_type_that_numpy_lacks_is_refused(cpu, code_and_bits):
    class Producer:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self):
            capsule = np.zeros(4).__dlpack__()
            tensor_in(capsule)[20:22] = code_and_bits
            return capsule

    with pytest.raises(TypeError, match="not one that NumPy has"):
        kh.asarray(Producer())
