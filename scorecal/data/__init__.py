"""From users' files, frames and engines to parsed columns."""
