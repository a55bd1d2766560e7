import sys

from dpshrink.cli import main

sys.exit(main())
