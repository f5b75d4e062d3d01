"""Spares the tests' short-lived Pythons most passes of the garbage collector.

Nearly all that they allocate is imported code, which is never garbage. The collector stays on, and
`gc.collect()` works as ever.
"""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)  # the passes at exit are a tenth of a session
