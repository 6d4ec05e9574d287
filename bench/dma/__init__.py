"""What each DMA of a program should do, and what the compiler has made of it."""
