"""Challenge an algorithm: a sweep that takes the papers' assumptions away one by one, with a page of its own."""
