"""What is said about a result: `findings` for the terminal and the page, `page` for its charts, and `notes`."""
