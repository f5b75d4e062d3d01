"""`sight`: what a browser shows of a page. Measurements gate, and a model's opinion only warns.

The browser runs in a process of its own, since Playwright cannot share one with an event loop.
"""
