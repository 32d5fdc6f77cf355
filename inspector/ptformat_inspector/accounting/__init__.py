"""What a listing leaves unsaid: the storages and bytes that are in no row, and the rows that are not what they seem.

`ptformat ls` imports all of this, so it imports nothing that is slow to import.
"""
