"""A stage in torch, on the frame's own memory. The host orders torch's stream and its own."""

import torch

import kernhost as kh


@kh.stage
def torch_gamma(frame: kh.Frame, gamma: float = 0.5) -> None:
    plane = torch.from_dlpack(frame.planes[0])  # No copy.
    plane.copy_(((plane / 255) ** gamma * 255).round())
    frame.report("mean", plane.float().mean())  # Reaches the record without a wait.
