"""What each release offered and stored. Later ones are held to it."""
