import sys

from pyaan.cli import main

sys.exit(main())
