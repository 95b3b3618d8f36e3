"""One reader for each format of old checkpoint. ``readers.opening`` chooses among them."""
