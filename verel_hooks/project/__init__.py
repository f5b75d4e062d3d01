"""What every other package needs: finding the project, its memory and files, and result types."""
