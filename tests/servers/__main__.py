"""Makes `python3 tests/servers` work."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python has put this folder on the path, but the package is found from its parent.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from servers.cli import main

    sys.exit(main(sys.argv[1:]))
