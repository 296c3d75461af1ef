"""Progress goes to standard error, so that standard output holds the results alone."""

import sys
from functools import partial

note = partial(print, file=sys.stderr, flush=True)
