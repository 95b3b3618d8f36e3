"""The release. It stands apart so that the lower layers can record it."""

VERSION = "0.1.0"
