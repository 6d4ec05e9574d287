"""What this machine offers: memory, devices, caches, threads, signals and a status line."""
