"""Set a project up and check it, and manage its keys, waivers, receipts and failure history."""
