"""Where the running file is unpacked."""

import sys
from pathlib import Path

RUNTIME = Path(sys.base_prefix).parent


def own_nvrtc_version() -> int | None:
    """As in 12090, or None if this runtime carries no NVRTC. It need not be unpacked."""
    description = RUNTIME / "lib/nvrtc.txt"
    return int(description.read_text().split()[1]) if description.exists() else None
