"""`python -m hsizoo`."""

import sys

from hsizoo.cli import main

sys.exit(main())
