"""Edge cases by construction: rows that are frozen as cases, drawn by the fuzzer, and shown in the specification."""
