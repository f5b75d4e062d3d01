"""One module, or one folder, per grader, and the little that they share."""
