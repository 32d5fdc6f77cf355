"""Edge cases by construction. The same rows are frozen as cases, drawn by the fuzzer, and shown in the specification."""
