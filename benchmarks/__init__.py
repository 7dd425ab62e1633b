"""Speed and accuracy studies. Run each from the top of a clone, as docs/figures.md shows."""
