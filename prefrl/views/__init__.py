"""What is shown of a question, a result or a fit. Each view is built once, for text or HTML."""
