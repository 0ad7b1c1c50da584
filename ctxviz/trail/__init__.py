"""The types that every source produces and every analysis reads."""
