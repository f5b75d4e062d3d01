"""Record which test reaches which code, and what each test touches.

A `trace.Trace` holds that for the changed statements of one run. `dependencies` records it for
whole functions, which selection keeps from run to run.

`probes` compiles a marker before chosen statements, and `tracer` puts that code into a running
process. `effects` reads Python's audit events, and `calls` records every function that is called.
This package needs only the standard library. Its pytest hooks are in `session/tracing_hooks.py`.
"""
