"""A simulated EB200 on a pty, which hears a plant that differs from one frequency to another."""
