"""The messages between roles and the sockets that carry them."""
