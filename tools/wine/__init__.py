"""`make wine-test`: the tests and a scoring run in Windows' own Python, under Wine."""
