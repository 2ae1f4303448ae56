"""`python -m prudent`."""

import sys

from prudent.cli import main

sys.exit(main())
