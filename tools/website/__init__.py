"""The site's build, with the Sphinx extension that ties the rules to the cases and the reference."""
