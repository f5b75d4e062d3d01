"""Plain data that crosses a process boundary. It needs only the standard library."""
