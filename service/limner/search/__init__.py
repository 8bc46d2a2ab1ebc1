"""Search by text, example image, tag and motif."""
