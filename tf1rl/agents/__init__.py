"""The classes that algorithms subclass, and how an agent is put together from the parts in ``training``."""
