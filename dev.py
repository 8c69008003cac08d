"""Set up all that is needed under .dev/, then run the demo, the tests or the packaging."""

import sys

if __name__ == "__main__":
    from devtools.commands import main

    sys.exit(main())
