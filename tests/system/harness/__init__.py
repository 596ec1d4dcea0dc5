"""What system checks share. It needs only the standard library."""
