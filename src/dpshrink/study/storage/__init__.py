"""What a run leaves on disk: records, and the tables that are gathered from them."""
