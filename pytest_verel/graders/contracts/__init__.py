"""`contracts`: what changed functions promise is checked by CrossHair, and by VeriPy. No model."""
