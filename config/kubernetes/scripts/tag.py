"""Says in each record where it was made."""

import os

import kernhost as kh


@kh.stage
def tag(frame: kh.Frame, site: str) -> None:
    frame.meta.update(site=site, node=os.environ.get("NODE_NAME"))
