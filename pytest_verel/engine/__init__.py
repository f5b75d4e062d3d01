"""One run of the gate: its settings, plan, graders, verdict and artifacts. It needs no pytest."""
