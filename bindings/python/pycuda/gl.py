"""OpenGL interoperation, which is left out."""

raise ImportError(
    "pycuda.gl is not supported: kernhost has no OpenGL interoperation. Instead, copy the result "
    "to the host (GPUArray.get or memcpy_dtoh) and upload that with glTexImage2D or glBufferData, "
    "or write pictures or video from a pipeline with `kernhost run --out`",
    name=__name__,
)
