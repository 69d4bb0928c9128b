"""The command line: parse, call a stage, print. Stages are imported late, to start fast."""
