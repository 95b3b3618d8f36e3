"""The release. It has its own module so that the lower layers can record it."""

VERSION = "0.1.0"
