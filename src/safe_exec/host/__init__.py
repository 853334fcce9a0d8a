"""Facts about this machine: its tier, its paths, its repositories, its ports and its processes."""
