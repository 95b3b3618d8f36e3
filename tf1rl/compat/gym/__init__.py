"""gym 0.15's interface, over Gymnasium."""
