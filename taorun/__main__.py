import sys

from taorun.cli import main

sys.exit(main())
