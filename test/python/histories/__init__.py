"""Random histories: `steps` and `script` make one, `record` plays it, `oracle` says what changed, `probes` asks."""
