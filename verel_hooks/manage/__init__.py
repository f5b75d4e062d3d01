"""Set a project up, and look after its keys, waivers, receipts and failures."""
