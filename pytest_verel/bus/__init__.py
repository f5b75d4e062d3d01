"""The verdict bus: reports, and the rules that reduce them. Nothing here touches the outside."""
