"""Running commands: directly, or under the kernel's containment with a supervisor that explains it."""
