"""Pickles and zip archives, byte by byte. The suite builds files with these too, so they never import the reference."""
