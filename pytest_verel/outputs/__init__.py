"""What a finished run shows and leaves behind."""
