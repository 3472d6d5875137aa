"""What a problem's table says about learning it from comparisons."""
