"""Files of answers: reading them, matching them to a problem, and exporting them."""
