"""What a table means, judged from its first rows and the options. No other code guesses."""
