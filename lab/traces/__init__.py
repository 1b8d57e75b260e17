"""Where traces come from: the simulator, or measured files."""
