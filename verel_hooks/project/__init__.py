"""Find the project that a command means, and open its files and memory."""
