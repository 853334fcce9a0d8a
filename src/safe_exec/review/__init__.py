"""Looking back: at the audit log, at agents' transcripts, and at the rules that they suggest."""
