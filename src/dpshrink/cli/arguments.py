"""What the commands' arguments are made of."""

import argparse
from typing import TypeAlias

from dpshrink.options.kinds import count as count
from dpshrink.options.kinds import positive as positive

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
