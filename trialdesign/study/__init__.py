"""Run designs × scenarios, and summarise them as pandas tables."""
