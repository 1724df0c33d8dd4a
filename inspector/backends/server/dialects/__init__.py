"""What each kind of server is asked, and what it offers beyond OpenAI's API."""
