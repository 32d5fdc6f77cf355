"""A value as a short tree: `entries` opens one value, `wording` puts one into a line, and `tree` joins and folds."""
