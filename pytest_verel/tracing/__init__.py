"""Record which test reaches which code, and what each test touches. The result is a `trace.Trace`.

`probes` compiles a marker before chosen statements, and `tracer` puts that code into a running
process. `effects` reads Python's audit events, and `calls` records every function that is called.
This package needs only the standard library. Its pytest hooks are in `session/tracing_hooks.py`.
"""
