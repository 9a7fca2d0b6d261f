"""Seeded random histories: `steps` makes one, `record` plays it, `oracle` says what changed, `probes` asks."""
