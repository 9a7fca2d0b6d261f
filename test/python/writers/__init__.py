"""Lakes that other programs write, and the truth about them."""
