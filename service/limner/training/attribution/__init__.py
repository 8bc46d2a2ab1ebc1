"""Attribution of pages by their type: training, evidence, and comparison of books."""
