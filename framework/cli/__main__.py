"""`python -m coxbench.cli`, for where the script is not on the path."""

import sys

from coxbench.cli import main

sys.exit(main())
