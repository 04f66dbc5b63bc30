"""Where the running file is unpacked."""

import sys
from pathlib import Path

RUNTIME = Path(sys.base_prefix).parent
