"""Watch what running code does: which test reaches which statement, and what it touches.

It needs only the standard library.
"""
